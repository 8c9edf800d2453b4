from bnspark.cli.main import main

main()
