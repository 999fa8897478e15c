"""A backend that holds its model as an engine does, without torch: the model is a folder with one word, sent by Ray."""

from pathlib import Path

from harm_resources.backends.base import Backend, Reply
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError


class FolderSettings(BackendSettings):
    kind: str = "folder"

    hosted = False
    adapters = True

    def create(self):
        return FolderBackend(self)

    def replica_batch(self):
        return 2


class FolderBackend(Backend[FolderSettings]):
    def run(self, model, requests):
        if not Path(model.name).is_dir():
            raise HarmError(f"Cannot load {model.name}")
        assert Path(model.name).parent.name == model.adapter.parent.name == "shipped"
        words = [Path(folder, "word.txt").read_text() for folder in (model.name, model.adapter)]
        for index, request in reversed(list(enumerate(requests))):
            yield index, Reply(" ".join([*words, request.messages[0].text()]))
