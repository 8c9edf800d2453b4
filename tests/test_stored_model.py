import pickle

import numpy as np
import pyarrow as pa

from bnspark.store.model import StoredModel, read_model, write_model


def stored():
    return StoredModel("multinet", {}, {"weights": np.random.default_rng(0).random(10_000)})


def test_a_broadcast_holds_the_model_once():
    model = stored()
    size, fingerprint = len(pickle.dumps(model)), model.fingerprint
    assert len(pickle.dumps(model)) < size + 100
    assert pickle.loads(pickle.dumps(model)).fingerprint == fingerprint


def test_a_model_that_another_arrow_encoded_can_be_saved_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        new_file = pa.ipc.new_file
        patch.setattr(pa.ipc, "new_file", lambda sink, schema, options: new_file(sink, schema))
        write_model(stored(), tmp_path / "old")
    old = read_model(tmp_path / "old", "multinet")
    assert old.fingerprint != stored().fingerprint
    write_model(old, tmp_path / "new")
    assert np.array_equal(read_model(tmp_path / "new", "multinet").parts["weights"], old.parts["weights"])
