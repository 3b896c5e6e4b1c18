import importlib

import pytest

from graphtool.ops import registry


@pytest.mark.parametrize("registered_first", [False, True])
def test_an_interrupted_module_is_loaded_again(monkeypatch, registered_first):
    monkeypatch.setattr(registry, "_kernels", {})
    monkeypatch.setattr(registry, "_shape_rules", {})
    monkeypatch.setattr(registry, "_family_modules", lambda: ["first", "second", "third"])
    monkeypatch.setattr(registry, "_load_until", registry._Loader().load_until)
    imported = []

    def import_module(name):
        imported.append(name)
        if imported == ["first", "second"]:
            if registered_first:
                registry.kernel(name)(abs)
            raise KeyboardInterrupt
        registry.kernel(name)(abs)
        registry.shape_rule(name)(len)

    with monkeypatch.context() as patch:
        patch.setattr(importlib, "import_module", import_module)
        with pytest.raises(KeyboardInterrupt):
            registry.find_kernel("second")
        assert (registry.find_shape_rule("second"), registry.find_kernel("second")) == (len, abs)
    assert imported == ["first", "second", "second"]
