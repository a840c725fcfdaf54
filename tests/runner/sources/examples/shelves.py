"""A small library with examples in its docstrings, whose version 2 has changes to be found."""

import zipfile

SOURCE = '''
import os, random, time
__version__ = "{version}"
NEW = {new}


def spin(turns):
    for _ in range(turns):
        pass


def distinct(words):
    """Linear, and on new with a quadratic term that is slight at first.

    >>> shelves.distinct(["b", "a", "b"])
    2
    """
    spin(30 * len(words) + NEW * len(words) ** 2 // 2000)
    return len(set(words))


def steady(words):
    """Only its set-up is slower on new.

    >>> steady(["a", "b"] * (1 + distinct(["c"])))
    4
    """
    spin(300)
    return len(words)


def label(number):
    """
    >>> label(1)
    """
    return f"no. {{number}}" if NEW else f"#{{number}}"


def strict(number):
    """
    >>> strict(1)
    """
    if NEW:
        raise TypeError("a number is no longer taken")
    return number


def pick():
    """
    >>> pick()
    """
    return random.random() + NEW


def whoami():
    """
    >>> whoami()
    """
    return os.getpid(), int(time.time()), __file__


class Shelf:
    """
    >>> shelf = Shelf([3, 1, 2])
    >>> shelf.total
    6
    """

    def __init__(self, items):
        self.items, self._total = items, None

    @property
    def total(self):
        if self._total is None:
            spin(20_000 if NEW else 4000)
            self._total = sum(self.items)
        return self._total


if not NEW:

    def removed():
        """
        >>> removed()
        """
        return 1
'''


def source(version):
    return SOURCE.format(version=version, new=version > 1)


def wheel(folder, version):
    path, about = (
        folder / f"py_shelves-{version}-py3-none-any.whl",
        f"py_shelves-{version}.dist-info",
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("shelves/__init__.py", source(version))
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: py-shelves\nVersion: {version}"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "shelves/__init__.py,,\n")
    return path
