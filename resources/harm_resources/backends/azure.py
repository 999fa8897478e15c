"""Azure OpenAI, through the official client. A model is the name of a deployment."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from pydantic import field_validator

from harm_resources.backends.openai import CompatibleSettings, OpenAIBackend
from harm_resources.errors import require_extra

if TYPE_CHECKING:
    import openai

_SCOPE = "https://cognitiveservices.azure.com/.default"


class AzureSettings(CompatibleSettings):
    """`base_url` is the resource's endpoint. Without `api_key_env`, Microsoft Entra ID signs in."""

    kind: Literal["azure"] = "azure"
    # A dated version of the API. Left out here and in the address, the undated v1 API is used.
    api_version: str | None = None

    @field_validator("api_version", mode="before")
    @classmethod
    def _yaml_date_as_text(cls, version: object) -> str | None:
        return None if version is None else str(version)

    @field_validator("base_url")
    @classmethod
    def _strip_deployment(cls, url: str) -> str:
        """The resource's address. The portal shows one deployment's, which would answer for every `model`."""
        parts = urlsplit(url)
        path = f"{parts.path}/".rpartition("/openai/")[0] if "/openai/" in f"{parts.path}/" else parts.path
        return parts._replace(path=path).geturl()

    def create(self) -> "AzureBackend":
        return AzureBackend(self)


class AzureBackend(OpenAIBackend[AzureSettings]):
    _token: str | None = None

    def _open(self, key: str, headers: dict[str, str]) -> None:
        super()._open(key, headers)
        if not key:
            require_extra("providers", "Signing in to Azure without `api_key_env`", "azure", "azure.identity")
            from azure.identity import DefaultAzureCredential, get_bearer_token_provider

            self._provider = get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)

    def _new_client(self, **shared: Any) -> "openai.OpenAI":
        import openai

        endpoint, version = self.settings.address, self.settings.api_version or self.settings.query.get("api-version")
        if version in (None, "v1", "preview"):
            query = {"api-version": version} if version else {}
            key = self._key or self._sign_in
            return openai.OpenAI(base_url=f"{endpoint}/openai/v1", default_query=query, api_key=key, **shared)
        shared["api_key" if self._key else "azure_ad_token_provider"] = self._key or self._sign_in
        return openai.AzureOpenAI(azure_endpoint=endpoint, api_version=version, **shared)

    def _sign_in(self) -> str:
        from azure.core.exceptions import AzureError

        try:
            with self._lock:
                self._token = token = self._provider()
        except AzureError as error:
            raise self._no_credentials(error, "Run `az login`") from None
        return token

    def _tokens(self) -> Iterable[str | None]:
        return [self._token]
