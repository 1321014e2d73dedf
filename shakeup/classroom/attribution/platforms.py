"""The senders that Moodle and Canvas write into the file names of a download.

The patterns follow `get_student_prefix` in Moodle's mod/assign/classes/downloader.php and
`get_filename` in Canvas's lib/content_zipper.rb.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from shakeup.classroom.archives import SubmittedFile

type Platform = Literal["Moodle", "Canvas"]

# "Full Name_12_assignsubmission_file", as a directory or a prefix. The number is the participant's
# id in this assignment or, after a group's name, the group's id. The default group has none.
MOODLE_PATTERN = re.compile(r"(?P<name>[^_].*?)(_(?P<id>\d+))?_assignsubmission_.*", re.DOTALL)
# "lastfirst_LATE_12_345_own name.csv", with the ids of the user and the attachment. A group's file
# has the group's name and the id of one member.
CANVAS_SUFFIX = r"_([1-9]\d{2,}_.+|(text|link)\.html)"
CANVAS_PATTERN = re.compile(rf"(?P<name>[\w-]*?)(?P<late>_LATE|_late)?_(?P<id>\d+){CANVAS_SUFFIX}")
CANVAS_ANONYMOUS_PATTERN = re.compile(
    rf"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]{{5}}){CANVAS_SUFFIX}"
)


@dataclass(frozen=True)
class Sender:
    """The student or group that a platform named in one component of a path."""

    platform: Platform
    name: str
    id: str
    is_late: bool = False
    directory: tuple[str, ...] = ()  # the components before it: one assignment's download
    has_namesake: bool = False  # one download has this name with another id too

    @property
    def label(self) -> str:
        """The name and id, as the file name has them."""
        return f"{self.name}_{self.id}" if self.id else self.name

    @property
    def stable_label(self) -> str:
        """What identifies the sender across assignments, in which Moodle's ids differ."""
        return self.name if self.platform == "Moodle" and not self.has_namesake else self.label


def parse_sender(component: str) -> Sender | None:
    """Return the sender in one `component` of a path, if it fits a platform's pattern."""
    if match := MOODLE_PATTERN.fullmatch(component):
        return Sender("Moodle", match["name"], match["id"] or "")
    match = CANVAS_ANONYMOUS_PATTERN.fullmatch(component) or CANVAS_PATTERN.fullmatch(component)
    return Sender("Canvas", match["name"], match["id"], bool(match["late"])) if match else None


def find_senders(
    files: Sequence[SubmittedFile], is_on_roster: Callable[[Sender], bool]
) -> dict[SubmittedFile, Sender]:
    """Return the outermost sender in the path of each file that has one.

    A student's own `model_2027_1001_v2.csv` fits Canvas's pattern too. So that pattern counts only
    if `is_on_roster` confirms the sender, or if its directory has it with several user ids.
    """
    candidates: dict[SubmittedFile, list[Sender]] = defaultdict(list)
    canvas_ids: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for file in files:
        for index, component in enumerate(file.path.parts):
            if sender := parse_sender(component):
                candidates[file].append(replace(sender, directory=file.path.parts[:index]))
                if sender.platform == "Canvas":
                    canvas_ids[file.path.parts[:index]].add(sender.id)

    def is_confirmed(sender: Sender) -> bool:
        is_download = len(canvas_ids[sender.directory]) > 1
        return sender.platform == "Moodle" or is_download or is_on_roster(sender)

    senders = {
        file: sender
        for file, file_candidates in candidates.items()
        if (sender := next(filter(is_confirmed, file_candidates), None))
    }
    ids_by_name: dict[tuple[tuple[str, ...], str], set[str]] = defaultdict(set)
    for sender in senders.values():
        ids_by_name[sender.directory, sender.name].add(sender.id)
    shared_names = {name for (_, name), ids in ids_by_name.items() if len(ids) > 1}
    return {
        file: replace(sender, has_namesake=sender.name in shared_names)
        for file, sender in senders.items()
    }
