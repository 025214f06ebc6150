"""The two reads that keep an agent from going round in circles."""

from typing import Annotated

from labbook.notebook.briefing import briefing, session_briefing
from labbook.notebook.check import Checked, Match, check
from labbook.service.arguments import Count, FilledName, Id, Text, about
from labbook.service.context import Context
from labbook.service.operation import Prose, operation

_MODEL_PATIENCE = 10.0


@operation(tools="core", read_only=True, always_load=True)
def get_briefing(
    context: Context,
    max_trials_per_session: Count = 10,
    include_resolved: bool = False,
    session_id: Annotated[Id, about("Show only this session, in full")] = 0,
) -> Prose:
    """Call first in every conversation, and again after compaction: the work under way, what has
    failed, standing decisions and facts about the environment."""
    if session_id:
        return Prose(session_briefing(context.memory, context.work(session_id)))
    return Prose(briefing(context.memory, max_trials_per_session, include_resolved))


@operation(tools="core", read_only=True, always_load=True, locks_itself=True)
def check_before_change(
    context: Context,
    component: Annotated[FilledName, about("The file, symbol or module, in any spelling")],
    proposed_change: Annotated[Text, about("What you are about to do, with names and values")] = "",
    session_id: Annotated[Id, about("Not needed: every session is searched")] = 0,
    include_similar: Annotated[bool, about("Also compare with other components' failures")] = True,
    full_history: bool = False,
) -> Checked:
    """Call before you edit code to fix or change something. Answers REPEAT (it failed before: do not
    retry unchanged), RELATED (read the failures and judge) or CLEAR, then the component's history and
    decisions."""
    by_meaning = False
    with context.locked():
        compare = bool(proposed_change.strip() and context.memory.failures)
    if compare:
        # Outside the lock: just after a start these take seconds, and writes must not wait for them.
        searches = context.lab.searches
        if by_meaning := searches.embedder.ready(_MODEL_PATIENCE):
            searches.recall.load()
    with context.locked():
        memory, tree = context.memory, context.tree
        tree.follow_renames()
        name = context.component(component)
        same = memory.components.meaning(name, tree)
        matches: list[Match] | None = [] if proposed_change.strip() else None
        notes = []
        if compare:
            near = memory.components.neighbours(name) if include_similar else None
            matches = searches.recall.matches(memory, context.clean(proposed_change), same, near, by_meaning)
            if not by_meaning:
                state = searches.embedder.status().state
                notes.append(f"Matched by keyword only, as the model is {state}: a rewording may be missed.")
            elif (waiting := searches.recall.unembedded()) > 50:
                notes.append(f"{waiting:,} failures are still being embedded, and were matched by keyword.")
        return check(
            memory, context.history(name, same), matches, remark=tree.drift, notes=notes, full=full_history
        )
