"""Finding the images below a folder, and telling which of its folders are splits and which are classes."""

import errno
import re
from dataclasses import dataclass, field
from pathlib import Path

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key

_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jp2", ".avif", ".webp", ".gif"),
    *(".bmp", ".dib", ".tga", ".pcx", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
}
_UNSUPPORTED = {
    *(".heic", ".heif", ".jxl", ".svg", ".psd", ".exr", ".dcm", ".nii"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw"),
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}

# Patterns for the names of folders.
_FILLER = r"(set|data|dataset|images|imgs|split)?"
_TRAIN = "train|training"
# In order of preference, as are the names after them.
_HELD_OUT = ("test|testing", "eval|evaluation|holdout|heldout", "val|valid|validation|dev")
_USUAL_HELD_OUT = ("test", "val", "valid", "validation")
_BATCH = r"(19|20)\d\d([-_.]?\d\d){0,2}|(batch|part|session|day|run|shard|sub|subject|patient|camera|cam)[-_ ]?\d+"
_NAME_THE_SPLITS = (
    "Name the splits with `train_folder` and `test_folder`, or set `layout: classes` if these are the classes."
)


@dataclass
class Folder:
    """A folder's visible content. `unsupported` are images in formats that cannot be read."""

    path: Path
    direct_images: list[Path] = field(default_factory=list)
    unsupported: list[Path] = field(default_factory=list)
    children: list["Folder"] = field(default_factory=list)

    def descendants(self) -> list["Folder"]:
        """Return this folder and all below it, each once however many links lead to it."""
        by_path = {self.path.resolve(): self}
        for child in sorted(self.children, key=lambda child: child.path.is_symlink()):
            for folder in child.descendants():
                by_path.setdefault(folder.path.resolve(), folder)
        return list(by_path.values())

    def images(self) -> list[Path]:
        paths = [path for folder in self.descendants() for path in folder.direct_images]
        return sorted(paths, key=lambda path: (str(path).casefold(), path))

    def has_images(self) -> bool:
        return bool(self.direct_images) or any(child.has_images() for child in self.children)

    def classes(self) -> dict[str, "Folder"]:
        """Map the `name_key` of each subfolder that holds images to it."""
        by_name: dict[str, Folder] = {}
        for child in self.children:
            if not child.has_images():
                continue
            first = by_name.setdefault(name_key(child.path.name), child)
            if first is not child:
                raise InputError(
                    f"{child.path} and {first.path} differ only in letter case, spaces or encoding. Merge them."
                )
        return by_name


def walk(path: Path, above: tuple[Path, ...] = ()) -> Folder:
    """Follow every link, except those that lead back to a folder `above`."""
    folder, above = Folder(path), (*above, path.resolve())
    try:
        for entry in sorted(path.iterdir(), key=lambda entry: (entry.name.casefold(), entry.name)):
            if _hidden(entry.name):
                continue
            if entry.is_dir():
                if not any(ancestor.is_relative_to(entry.resolve()) for ancestor in above):
                    folder.children.append(walk(entry, above))
            elif not entry.exists():
                _refuse_broken_link(entry)
            elif entry.suffix.lower() in _SUFFIXES:
                folder.direct_images.append(entry)
            elif entry.suffix.lower() in _UNSUPPORTED:
                folder.unsupported.append(entry)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error}).") from error
    return folder


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _refuse_broken_link(link: Path) -> None:
    """A link that may stand for an image or a class must not vanish with the disk that it leads to."""
    try:
        link.stat()
    except OSError as error:
        if link.suffix.lower() in _SUFFIXES or (not link.suffix and error.errno != errno.ELOOP):
            raise InputError(f"{link} is a link that leads nowhere. Mend or remove it.") from None


@dataclass(frozen=True)
class FolderLayout:
    """The images of each of the `classes`, in that order. `unread` names what looks like data and is not used."""

    classes: list[str]
    train: list[list[Path]]
    test: list[list[Path]] | None
    test_folder: Path | None
    unread: list[str]

    def files(self) -> list[Path]:
        return [path for paths in (*self.train, *(self.test or ())) for path in paths]


def find_layout(source: Path, train_name: str | None, test_name: str | None, are_classes: bool) -> FolderLayout:
    root = walk(source)
    train = _named(root, "train_folder", train_name) or (root if are_classes else _training_folder(root, test_name))
    test = _named(root, "test_folder", test_name)
    if test is None and not are_classes:
        test = _held_out_folder(root, train)
    classes = {key: folder for key, folder in train.classes().items() if folder is not test}
    for folder in (*train.children, *(test.children if test else ())):
        unsupported = _unsupported(folder)
        if unsupported and not folder.has_images():
            raise InputError(f"{folder.path} holds only images that cannot be read, as {unsupported[0]}. Convert them.")
    if len(classes) < 2:
        raise InputError(f"{train.path} holds neither IDX files nor at least two class folders of images.")
    if train is root and not are_classes:
        _refuse_splits_as_classes(root, classes)
    tested = test.classes() if test else {}
    if test and (not tested or tested.keys() - classes.keys()):
        unknown = listed([folder.path.name for key, folder in tested.items() if key not in classes])
        raise InputError(
            f"{test.path} must hold class folders of images, named as in {train.path}, but holds {unknown or 'none'}. "
            f"To hold out a share of the training images instead, make {train.path} the source."
        )
    _refuse_shared_folders([*classes.values(), *tested.values()])
    return FolderLayout(
        [folder.path.name for folder in classes.values()],
        [folder.images() for folder in classes.values()],
        [tested[key].images() if key in tested else [] for key in classes] if test else None,
        test.path if test else None,
        _unread(root, [train, test] if test else [train]),
    )


def _named(root: Folder, key: str, name: str | None) -> Folder | None:
    if name is None:
        return None
    if name_key(name) not in root.classes():
        present = listed([folder.path.name for folder in root.classes().values()])
        raise InputError(f"{root.path} has no folder of images {name!r}, which `{key}` names. It has: {present}")
    return root.classes()[name_key(name)]


def _mentions(name: str, words: str) -> bool:
    return re.search(rf"(?<![a-z])({words}){_FILLER}(?![a-z])", name) is not None


def _is_only(name: str, words: str) -> bool:
    return re.fullmatch(rf"({words})[-_ ]?{_FILLER}\d*", name) is not None


def _training_folder(root: Folder, test_name: str | None) -> Folder:
    """A folder `train` that holds no classes is a class itself, as beside `bus` and `car`."""
    tops = root.classes()
    names = [name for name, folder in tops.items() if _mentions(name, _TRAIN) and len(folder.classes()) > 1]
    if not names:
        return root
    name = "train" if "train" in names else _only_one(root, names, "train_folder")
    others = [other for other in tops if other != name]
    has_test = test_name or any(_mentions(other, words) for other in others for words in _HELD_OUT)
    if not has_test and len(others) > (1 if name == "train" else 0):
        raise InputError(f"{root.path} holds {listed(list(tops))}, which may be splits or classes. {_NAME_THE_SPLITS}")
    return tops[name]


def _held_out_folder(root: Folder, train: Folder) -> Folder | None:
    classes = train.classes().keys()
    others = {name: folder for name, folder in root.classes().items() if folder is not train}
    alike = [name for name, folder in others.items() if (folder.classes().keys() - {name}) & classes]
    ranks = [[name] for name in _USUAL_HELD_OUT if name in others]
    ranks += [[name for name in others if _mentions(name, words)] for words in _HELD_OUT]
    for names in ranks:
        # Unlabelled images lie loose, or in one folder such as `unknown`.
        labelled = [name for name in names if name in alike or (train is not root and len(others[name].classes()) > 1)]
        if labelled:
            return others[_only_one(root, labelled, "test_folder")]
    if train is root:
        return None
    unlabelled = [name for names in ranks for name in names]
    if unlabelled:
        # It gets refused, with the reason.
        return others[unlabelled[0]]
    if alike:
        raise InputError(
            f"{others[alike[0]].path} holds the same classes as {train.path}. If it is the test set, name it as "
            f"`test_folder`. If not, make {train.path} the source."
        )
    return None


def _only_one(root: Folder, names: list[str], key: str) -> str:
    if len(names) > 1:
        raise InputError(f"{root.path} holds {listed(names)}. Choose one as `{key}`.")
    return names[0]


def _refuse_splits_as_classes(root: Folder, classes: dict[str, Folder]) -> None:
    contents = f"{root.path} holds {listed(list(classes))}"
    if _look_like_splits(classes):
        raise InputError(f"{contents}, which look like splits. Each needs one folder per class. {_NAME_THE_SPLITS}")
    inner = [set(folder.classes()) for folder in classes.values() if not folder.direct_images]
    inner = [{name for name in names if not re.fullmatch(_BATCH, name)} for names in inner if len(names) > 1]
    shared = set.intersection(*inner) if len(inner) > 1 else set()
    if 2 * len(inner) > len(classes) and len(shared) > 1:
        raise InputError(
            f"{contents}, each with {listed(sorted(shared))} inside. Either may be the classes. {_NAME_THE_SPLITS}"
        )


def _look_like_splits(classes: dict[str, Folder]) -> bool:
    held_out = "|".join(_HELD_OUT)
    if any(
        _mentions(name, held_out) and classes.keys() & top.classes().keys() - {name} for name, top in classes.items()
    ):
        return True
    # Among many classes there may be a `train station` and a `test tube`, and `valid` may stand beside `invalid`.
    named = _mentions if len(classes) <= 3 else _is_only
    paired = any(named(name, _TRAIN) for name in classes) and any(named(name, held_out) for name in classes)
    return paired or any(_is_only(name, _HELD_OUT[0]) for name in classes)


def _refuse_shared_folders(classes: list[Folder]) -> None:
    seen: dict[Path, Path] = {}
    for folder in (folder for top in classes for folder in top.descendants() if folder.direct_images):
        first = seen.setdefault(folder.path.resolve(), folder.path)
        if first != folder.path:
            raise InputError(
                f"{folder.path} and {first} are one folder, so its images would be in two classes or splits."
            )


def _unsupported(folder: Folder) -> list[Path]:
    return [path for below in folder.descendants() for path in below.unsupported]


def _unread(root: Folder, splits: list[Folder]) -> list[str]:
    def short(path: Path) -> Path:
        return path.relative_to(root.path)

    others = [] if splits[0] is root else [top for top in root.children if all(top is not split for split in splits)]
    unread = [f"{short(folder.path)}/" for folder in others]
    for split in splits:
        unread += [f"{short(child.path)}/ (no images)" for child in split.children if not child.has_images()]
        for paths, what in ((split.direct_images, "outside class folders"), (_unsupported(split), "in other formats")):
            if paths:
                unread.append(f"{len(paths):,} images {what} (as {short(paths[0])})")
    return unread
