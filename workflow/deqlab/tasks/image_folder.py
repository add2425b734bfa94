"""The walk that finds the images below a folder."""

import errno
from dataclasses import dataclass, field
from pathlib import Path

from deqlab.core.errors import InputError
from deqlab.tasks.image_file import read_image as read_image
from deqlab.tasks.names import name_key

_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jp2", ".avif", ".webp", ".gif"),
    *(".bmp", ".dib", ".tga", ".pcx", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
}
_UNSUPPORTED = {
    ".heic",
    ".heif",
    ".jxl",
    ".svg",
    ".psd",
    ".exr",
    ".dcm",
    ".nii",
    ".dng",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}


@dataclass
class Folder:
    """A folder's visible content. `unsupported` are images in formats that cannot be read."""

    path: Path
    own_images: list[Path] = field(default_factory=list)
    unsupported: list[Path] = field(default_factory=list)
    children: list["Folder"] = field(default_factory=list)

    def descendants(self) -> list["Folder"]:
        """Return this folder and all below it, each once however many links lead to it."""
        found = {self.path.resolve(): self}
        for child in sorted(self.children, key=lambda child: child.path.is_symlink()):
            for folder in child.descendants():
                found.setdefault(folder.path.resolve(), folder)
        return list(found.values())

    def images(self) -> list[Path]:
        paths = [path for folder in self.descendants() for path in folder.own_images]
        return sorted(paths, key=lambda path: (str(path).casefold(), path))

    def has_images(self) -> bool:
        return bool(self.own_images) or any(child.has_images() for child in self.children)

    def classes(self) -> dict[str, "Folder"]:
        """Map the `name_key` of each subfolder that holds images to it."""
        found: dict[str, Folder] = {}
        for child in self.children:
            if child.has_images() and (twin := found.setdefault(name_key(child.path.name), child)) is not child:
                raise InputError(
                    f"{child.path} and {twin.path} differ only in letter case, spaces or encoding. Merge them."
                )
        return found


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
                folder.own_images.append(entry)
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


def subfolders(folder: Path) -> dict[str, Path]:
    """Map lower-case names to the visible folders in `folder`."""
    return {child.path.name.casefold(): child.path for child in walk(folder).children}


def class_files(folder: Path) -> dict[str, list[Path]]:
    """Map each class to its images. Other files, and folders without images, are passed over."""
    return {child.path.name.casefold(): child.images() for child in walk(folder).classes().values()}
