"""Settling which model a pipeline runs, from its config and the arguments that take precedence."""

from vap_edge.config import Config, ConfigLike, load_config, overridden
from vap_edge.errors import InputError
from vap_edge.model.model import Model, ModelLike


def load_with_model(
    source: ConfigLike, model: ModelLike | None, backend: str | None, threads: int | None
) -> tuple[Config, Model]:
    """A `Model` is used as it was loaded, so asking for another backend or number of threads is an error."""
    given = {"backend": backend, "threads": threads}
    config = overridden(load_config(source), given)
    if not isinstance(model, Model):
        name = config.model if model is None else model
        return config, Model(name, backend=config.backend, threads=config.threads)
    loaded = {key: getattr(model, key) for key in given}
    for key, value in loaded.items():
        wanted = getattr(config, key)
        chosen = given[key] is not None or wanted != getattr(Config(), key)
        if chosen and wanted != value:
            raise InputError(
                f"{key} is {wanted!r}, and the Model was loaded with {value!r}: "
                f"load it with Model(..., {key}={wanted!r}), or leave {key} out"
            )
    return overridden(config, loaded), model
