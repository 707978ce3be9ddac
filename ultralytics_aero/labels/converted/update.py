"""Work out what converting a source changes in a folder, sparing what the user changed and what other sources gave."""

from collections import Counter
from pathlib import Path

from ..frames import Frame, Labels, note
from ..raw.tree import MANIFEST, Tree
from ..writer import Changes
from . import holdout, pictures, recognition
from .config import Config, coco_ids
from .folder import Folder, texts_of
from .manifest import COCO_IDS, CONFIG, KINDS, UNKNOWN, Entry
from .pictures import digest

RETIRED = ""  # the source of images whose folder now holds others


def plan(labels: Labels, digests: dict[Path, str], tree: Tree, out: Path, sole_source: bool) -> Changes:
    """Settle the splits and class numbers of `labels`, and return what is to be written to `out`.

    `sole_source` says that a conversion of format 1, which does not record its source, came from this one.
    """
    folder = Folder(out)
    manifest, config, source = folder.manifest, Config(out, folder.manifest), str(tree.root)
    pairs, dropped = _split_and_pair(labels, digests, tree, folder)
    ours = {UNKNOWN} if sole_source or manifest.format_1 == tree.fingerprint else set()
    if recognition.is_same_source(pairs | dropped, manifest, tree):
        ours.add(source)
    else:
        for entry in manifest.entries:
            entry.source = RETIRED if entry.source == source else entry.source
    own = {entry for frame, entry in pairs.items() if entry.source in ours or entry.origin == str(frame.image)}
    paired, leaks = set(pairs.values()), {entry for entry in dropped.values() if entry.split == "train"}
    for entry in [entry for entry in manifest.entries if entry not in paired]:
        if entry.source in ours and not folder.has_edits(entry, image_too=True):
            folder.remove(entry)
        elif entry in leaks:
            folder.move(entry, next(str(f.split) for f in labels.frames if digests[f.image] == entry.digest))
        else:
            folder.report("images that are not from this source, or were edited, kept", entry.image)

    rewritten = {entry.text(kind) for entry in own if not folder.has_edits(entry) for kind in KINDS}
    if not config.edited and all(name in rewritten for name in folder.result() if name.endswith(".txt")):
        config.start_afresh()
    config.number(labels, from_format_1=any(entry.source == UNKNOWN for entry in paired))

    texts = {frame: texts_of(frame) for frame in labels.frames}
    moved = _moved_sources(pairs, texts)
    restore = not (out / CONFIG).is_file() or not any(entry.image in folder.files for entry in paired)
    shared = Counter((frame.split, frame.image.stem.lower()) for frame in labels.frames)
    for frame in labels.frames:
        split, image = str(frame.split), frame.image
        if not (found := pairs.get(frame)):
            flight = "_".join(tree.flight(image)) or tree.root.name
            stem = folder.free_stem(split, image.stem, flight, shared[split, image.stem.lower()] > 1)
            pairs[frame] = Entry(split, stem, image.suffix, digests[image], source, str(image))
            folder.add(pairs[frame], image, texts[frame])
        elif found in own or found.source in moved or (found.source == UNKNOWN and restore):
            folder.revise(found, split, image, digests[image], texts[frame], restore)
            found.source, found.origin = source, str(image)
        else:
            folder.keep(found, split, texts[frame])
    for text, paths in folder.reports.items():
        note(labels.notes, text, paths)

    manifest.fingerprint = tree.fingerprint
    splits = {name.split("/")[1] for name in folder.result() if name.startswith("images/")}
    records = {CONFIG: config.text(splits), COCO_IDS: coco_ids(out, manifest.entries, {e: f for f, e in pairs.items()})}
    folder.changes.texts |= {name: text for name, text in records.items() if text} | {MANIFEST: manifest.dumps()}
    return folder.changes


def _split_and_pair(
    labels: Labels, digests: dict[Path, str], tree: Tree, folder: Folder
) -> tuple[dict[Frame, Entry], dict[Frame, Entry]]:
    """Settle the splits. Return the entries of the frames that stay, and of those dropped for being in two splits."""
    before = recognition.match(labels.frames, digests, folder.manifest, tree)
    has_val = any(name.startswith("images/val/") for name in folder.files)
    earlier = {frame.image: entry.split for frame, entry in before.items()} if has_val else None
    flights = {image: tree.flight(image) for image in digests}
    holdout.settle(labels, flights, pictures.identities(digests, flights), earlier)
    pairs = recognition.match(labels.frames, digests, folder.manifest, tree)
    paired = set(pairs.values())
    return pairs, {frame: entry for frame, entry in before.items() if entry not in paired}


def _moved_sources(pairs: dict[Frame, Entry], texts: dict[Frame, dict[str, str]]) -> set[str]:
    """Return the earlier sources that are this one under another path: they are gone, and gave the same labels."""
    agreeing = {
        entry.source
        for frame, entry in pairs.items()
        if len(frame.boxes) and entry.texts.get("labels") == digest(texts[frame]["labels"].encode())
    }
    return {source for source in agreeing if source in {UNKNOWN, RETIRED} or not Path(source).exists()}
