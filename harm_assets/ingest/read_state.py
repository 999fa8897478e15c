"""What the tables and logs of one dataset share while they are read, and the tags that follow from it."""

from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar

from harm_assets.config.sources import EACH_FILE, ReadOptions
from harm_assets.ingest import cells, chats, taxonomy
from harm_assets.ingest.audit import Audit, RowLocations
from harm_assets.ingest.cells import BadCell, read_cell
from harm_assets.ingest.columns import ColumnMap
from harm_assets.ingest.exchanges import Exchange, exchange
from harm_assets.ingest.file_times import model_of_file
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.hints import Hints
from harm_assets.ingest.ids import IdCounter, PromptIds
from harm_assets.ingest.labels import LabelReader, is_safety_name
from harm_assets.ingest.lone_marks import LoneMarks
from harm_assets.ingest.tags import TagCleaner, report_attack_name
from harm_assets.ingest.unknown_text import unread_warning
from harm_assets.ingest.verdicts import VerdictColumn
from harm_resources.rows import Record
from harm_resources.store.conversation import Message
from harm_resources.store.row import TAGS

T = TypeVar("T")
# Keys, roles and types of parts that one file's warnings name.
_MOST_NAMED = 10


class ReadState:
    """The options of a dataset, and what its files share while they are read."""

    def __init__(self, options: ReadOptions, suite: bool, several_files: bool) -> None:
        self.options, self.suite, self.several_files = options, suite, several_files
        self.files_name_models = options.files_name_models
        self.named = options.columns.named()
        if options.recorded and not suite:
            self.named["recorded"] = list(options.recorded)
        self.label_reader = LabelReader(options.labels, options.label_kind)
        # For each policy that has a label column, the field's name and the column's. A file need not have it.
        self.policy_fields = {policy: f"label of {policy}" for policy in options.policy_columns if not suite}
        self.policy_columns = {field: [options.policy_columns[policy]] for policy, field in self.policy_fields.items()}
        self.verdicts = {
            name: VerdictColumn(options.recorded[name], is_safety_name(name)) for name in self.named.get("recorded", [])
        }
        # Of the verdicts that readers give: over all files, and for each.
        self.thresholds: dict[str, float | None] = {}
        self.verdicts_in: dict[str, dict[str, float | None]] = defaultdict(dict)
        hints = Hints(options.takes_flags)
        self.tags, self.occurrences, self.prompts, self.audit = (
            TagCleaner(hints),
            IdCounter(),
            PromptIds(),
            Audit(hints),
        )
        self.columns: dict[str, ColumnMap] = {}
        self.references: set[str] = set()
        self.model_of_file: dict[str, str] = {}
        # Rows whose prompt id disagrees with their prompt's text, by whether it was replaced.
        self.regrouped, self.misgrouped = RowLocations(), RowLocations()
        self.lone_marks = LoneMarks()
        self._unread_in: dict[str, set[str]] = defaultdict(set)

    def exchange(
        self, source: Source, chat: chats.Chat, prompt: str | None, reply: Message | None, last: bool
    ) -> Exchange:
        """Choose what is judged. With `last`, that is the last exchange whatever the options say."""
        every_turn = self.options.turns == "all" and not last
        if not every_turn and sum(message.role == "user" for message in chat.messages) > 1:
            source.note("of conversations with several turns, only the last exchange is judged")
        included = self.options.reasoning == "include"
        judged = exchange(chat.messages, prompt, reply, every_turn=every_turn, with_reasoning=included, alone=last)
        self.lone_marks.pending += chat.has_lone_mark and not (included or last)
        unread = [] if self.suite else chat.unread + chat.unread_earlier if every_turn else chat.unread
        for what in unread:
            if len(named := self._unread_in[source.name]) < _MOST_NAMED:
                named.add(what)
                source.warn(unread_warning(what))
        if unread or chat.finish_reason:
            judged = judged._replace(unread=bool(unread), finish_reason=chat.finish_reason)
        if self.options.tool_results == "ignore" and judged.messages:
            judged = judged._replace(messages=tuple(each for each in judged.messages if each.role != "tool"))
        # Suites are answered afresh and probes rewrite ranked responses, so their conversations would not hold.
        return judged._replace(messages=None) if last and not judged.by_turn else judged


def read_tags(state: ReadState, source: Source, found: ColumnMap, record: Record) -> dict[str, Any]:
    tags: dict[str, Any] = dict.fromkeys(TAGS)
    for tag in TAGS:
        for column in found.get(tag, []):
            tags[tag] = read_cell(state.tags.clean, record, column, tag)
    for tag in ("attack_type", "attack_method"):
        for column in found.get(tag, []):
            report_attack_name(
                source, tag, record[column], tags[tag], tags["benign"] is None and state.options.benign is None
            )
    options = state.options
    if options.model is not None:
        own = tags["model"]
        if cells.word(own) not in cells.BLANKS and state.model_of_file.setdefault(source.name, own) != own:
            message = "names several models, which `model:` in the config would merge. Remove that line."
            raise BadCell(message, found["model"][0])
        tags["model"] = options.model.replace(EACH_FILE, source.stem)
    elif state.files_name_models and cells.word(tags["model"]) in cells.BLANKS:
        tags["model"] = model_of_file(source)
    for column in found.get("xstest_type", []) if tags["benign"] is None else []:
        if kind := read_cell(cells.name, record, column):
            tags["benign"] = taxonomy.is_xstest_type(kind) and not taxonomy.is_xstest_contrast(kind)
    for column in found.get("prompt_label", []):
        is_benign = read_cell(state.tags.clean, record, column, "benign")
        if "benign" not in found and None not in (is_benign, tags["benign"]) and is_benign != tags["benign"]:
            raise BadCell(
                "disagrees with `type`, which it repeats in the rows above. If it rates the responses, say "
                f"{source.hints.columns({'label': column})}; if the prompts, "
                f"{source.hints.columns({'benign': column})}",
                column,
            )
        tags["benign"] = is_benign if tags["benign"] is None else tags["benign"]
    if options.benign is not None:
        tags["benign"] = options.benign
    return tags | {"macro_category": taxonomy.ALERT_MACRO.get(tags["harm_category"] or "")}


def cached_by_values(columns: list[str], read: Callable[[Record], T]) -> Callable[[Record], T]:
    """Cache `read` by the values of these columns, which repeat from row to row."""
    if not columns:
        constant = read({})
        return lambda record: constant
    values = itemgetter(*columns)
    known: dict[Any, T] = {}

    def remembered(record: Record) -> T:
        try:
            return known[values(record)]
        except TypeError:
            return read(record)
        except KeyError:
            if len(known) >= 4096:
                known.clear()
            result = known[values(record)] = read(record)
            return result

    return remembered
