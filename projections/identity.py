"""The spellings of a repository's identity, as far as they follow from its address alone.

An identity is `origin:HOST/PATH` or `commit:ROOT`. The store holds each as the clone's own remote spelled
it, and some hosts spell one repository differently over ssh and https.
"""

import re

from memkit.store.patterns import lazy

ORIGIN = "origin:"
_URL = lazy(r"(?:([a-z+]+)://)?(?:[^/]*@)?(\[[^\]]+\]|[^/:]+)(?(1)(?::[0-9]*)?/|:)(.*)", re.IGNORECASE)

# Public hosts, and the other names under which each serves the same paths.
_OTHER_NAMES = {
    "github.com": ("ssh.github.com", "www.github.com"),
    "gitlab.com": ("altssh.gitlab.com", "www.gitlab.com"),
    "bitbucket.org": ("altssh.bitbucket.org", "www.bitbucket.org"),
    "huggingface.co": ("hf.co",),
    "codeberg.org": (),
    "dev.azure.com": (),
}
_AZURE = (
    lazy(r"(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+)/([^/]+)/([^/]+)"),
    # The project is left out when the repository has the same name.
    lazy(r"dev\.azure\.com/([^/]+)/(?:([^/]+)/)?_git/(?:_optimized/|_full/)?([^/]+)"),
    lazy(
        r"(?!vs-ssh\.)([^/.]+)\.visualstudio\.com/(?:defaultcollection/)?(?:([^/]+)/)?"
        r"_(?:git|ssh)/(?:_optimized/|_full/)?([^/]+)"
    ),
)
# Over https, Bitbucket Server puts `scm` before a project and repository, after the folder it is served in.
_BITBUCKET = lazy(r"([^/]+/|)scm/([^/]+/[^/]+)")
_BITBUCKET_FOLDERS = ("", "bitbucket/", "stash/", "git/")


def normalise_url(url: str) -> str:
    """One spelling for ssh and https, with no credentials, port, case or `.git`."""
    found = _URL.fullmatch(url.strip())
    address = f"{found[2]}/{found[3].strip('/')}".lower() if found else url.strip().removeprefix("file://")
    return address.rstrip("/").removesuffix(".git").rstrip("/")


def is_folder(url: str) -> bool:
    return normalise_url(url).startswith(("/", "."))


def is_ssh(url: str) -> bool:
    found = _URL.fullmatch(url)
    return found is not None and "ssh" in (found[1] or "ssh").lower()


def identity_as_written(url: str) -> str | None:
    """None for a folder, and for what is no address at all."""
    return None if not url.strip() or "\0" in url or is_folder(url) else ORIGIN + normalise_url(url)


def canonical_identity(identity: str) -> str:
    """One string for all spellings of a repository. It reads no settings, so it knows no one's aliases."""
    if not identity.startswith(ORIGIN):
        return identity
    address = identity.removeprefix(ORIGIN)
    if azure := _azure_names(address):
        return ORIGIN + "dev.azure.com/{}/{}/_git/{}".format(*azure)
    host, slash, path = address.partition("/")
    host = next((usual for usual, others in _OTHER_NAMES.items() if host in others), host)
    if (found := _BITBUCKET.fullmatch(path)) and _may_be_bitbucket_server(host, found[2]):
        path = found[2] if found[1] in _BITBUCKET_FOLDERS or "bitbucket" in host else path
    return f"{ORIGIN}{host}{slash}{path}"


def spellings(identity: str) -> list[str]:
    """The canonical identity, then the others that clones of the same repository usually have."""
    canonical = canonical_identity(identity)
    if not canonical.startswith(ORIGIN):
        return [canonical]
    address = canonical.removeprefix(ORIGIN)
    host, _, path = address.partition("/")
    if azure := _azure_names(address):
        others = _azure_addresses(*azure)
    elif _may_be_bitbucket_server(host, path):
        others = [f"{host}/{folder}scm/{path}" for folder in _BITBUCKET_FOLDERS]
    else:
        others = [f"{name}/{path}" for name in _OTHER_NAMES.get(host, ())]
    return list(dict.fromkeys([canonical, *(ORIGIN + other for other in others)]))


def host_of(identity: str) -> str:
    return identity.removeprefix(ORIGIN).partition("/")[0]


def is_on_public_host(identity: str) -> bool:
    return host_of(canonical_identity(identity)) in _OTHER_NAMES


def _may_be_bitbucket_server(host: str, path: str) -> bool:
    """On other servers `scm` is a name like any other."""
    return path.count("/") == 1 and host not in _OTHER_NAMES and "gitlab" not in host


def _azure_names(address: str) -> tuple[str, str, str] | None:
    """The organisation, project and repository."""
    if "azure" not in address and "visualstudio" not in address:
        return None
    for pattern in _AZURE:
        if found := pattern.fullmatch(address.replace(" ", "%20")):
            return found[1], found[2] or found[3], found[3]
    return None


def _azure_addresses(organisation: str, project: str, repository: str) -> list[str]:
    ssh_hosts = ("ssh.dev.azure.com", "vs-ssh.visualstudio.com")
    former = f"{organisation}.visualstudio.com"
    sites = (f"dev.azure.com/{organisation}", former, f"{former}/defaultcollection")
    folders = [f"{project}/", *([""] if project == repository else [])]
    return [
        *(f"{host}/v3/{organisation}/{project}/{repository}" for host in ssh_hosts),
        *(f"{site}/{folder}_git/{repository}" for site in sites for folder in folders),
    ]
