"""Names the files whose content labbook never reads. Hooks use this, so it imports only `re`."""

import re

_SECRET_FILE = r"""(?x)
    \.env(?:[._-].*|rc)? | .*\.(?:env|secrets?) | \.dev\.vars(?:\..*)?
  | .*\.(?:pem|key|p8|p12|pfx|pkcs12|jks|keystore|ppk|kdbx|keytab|gpg|ovpn|tfvars(?:\.json)?|tfstate)
    (?:\.(?:bak|backup|old|orig|txt)|~)?
  | id_(?:rsa|dsa|ecdsa|ed25519)(?!.*\.(?:py|go|rs|js|ts|rb|java|c|h)$).* | ssh_host_.*_key
  | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto|my\.cnf|vault-token)
  | \.?(?:credentials|secrets?)(?:[._-][\w.-]*)?\.(?:json|ya?ml|toml|ini|txt|xml|properties|csv)
  | \.?credentials | kubeconfig | (?:client_secret|service[_-]?account).*\.json
"""
_SECRET_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".kube", ".secrets"})


def is_refused(relative_posix_path: str) -> bool:
    """Whether the path looks like a file of secrets, such as `.env`, `key.pem` or `id_rsa`."""
    *folders, name = relative_posix_path.lower().split("/")
    if not _SECRET_FOLDERS.isdisjoint(folders) or (folders[-1:] == [".docker"] and name == "config.json"):
        return True
    return re.fullmatch(_SECRET_FILE, name) is not None
