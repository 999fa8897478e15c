"""The `compute:` section of the config."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

_RAY_ONLY = ("address", "replicas", "retries", "wait_seconds")


class ComputeSettings(BaseModel):
    """Where scoring runs. Nothing here can change a score, so it is part of no version."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # `ray` joins a running cluster.
    kind: Literal["local", "ray"] = "local"
    # Batches scored at once. Left out: one for each usable core. Each has its own caches, so lower it if memory is
    # short.
    workers: int | None = Field(default=None, ge=1)
    # The head node's HOST:PORT, `auto`, or ray://HOST:PORT from outside. Left out: RAY_ADDRESS, else `auto`.
    address: str | None = Field(default=None, min_length=1)
    # Copies of each model. Left out: as many as the cluster's GPUs hold, or one a node where it has none.
    replicas: int | None = Field(default=None, ge=1)
    # How often a batch is sent again after its worker was lost.
    retries: int = Field(default=3, ge=0)
    # How long to wait for the cluster to have room for the work.
    wait_seconds: float = Field(default=300, gt=0)

    @model_validator(mode="after")
    def _ray_keys_need_ray(self) -> Self:
        given = [key for key in _RAY_ONLY if getattr(self, key) != type(self).model_fields[key].default]
        if given and self.kind != "ray":
            raise ValueError(f"`{given[0]}` applies only to a cluster: add `kind: ray`, or remove it")
        return self
