"""The names that messages use for temporary folders: a user knows an archive, and not where it was unpacked."""

_aliases: dict[str, str] = {}


def add_alias(folder: str, name: str) -> None:
    _aliases[folder] = name


def remove_alias(folder: str) -> None:
    _aliases.pop(folder, None)


def has_aliases() -> bool:
    return bool(_aliases)


def aliased(text: str) -> str:
    """Return the text with each such folder replaced by its name, also where `repr` has quoted it."""
    for folder, name in tuple(_aliases.items()):
        text = text.replace(folder, name).replace(repr(folder)[1:-1], repr(name)[1:-1])
    return text
