"""What strategies are made of: parent choice, evidence, edit surface, trial allocation and acceptance."""

from harnessgit.search.blocks.acceptance import TIE, Archive, differences, passes_gates, settle
from harnessgit.search.blocks.advice import ask_json, need_briefs, need_model, prefer_briefs, prefer_self
from harnessgit.search.blocks.diagnosis import Diagnosis
from harnessgit.search.blocks.evidence import FOCUS, Briefing, choose_focus
from harnessgit.search.blocks.lanes import together
from harnessgit.search.blocks.parents import ancestors, thompson, upper_bound
from harnessgit.search.blocks.retelling import edit_text, run_text, summary_text, task_text
from harnessgit.search.blocks.surface import all_functions, changed_functions, changed_lines, only_files
from harnessgit.search.blocks.trials import (
    SMOKE,
    STEP,
    failures,
    is_solved,
    measure,
    measure_again,
    measure_repeats,
    new_child,
    reason_to_stop,
    score,
    smoke_test,
    unmeasured,
    vector,
)

__all__ = [
    "FOCUS",
    "SMOKE",
    "STEP",
    "TIE",
    "Archive",
    "Briefing",
    "Diagnosis",
    "all_functions",
    "ancestors",
    "ask_json",
    "changed_functions",
    "changed_lines",
    "choose_focus",
    "differences",
    "edit_text",
    "failures",
    "is_solved",
    "measure",
    "measure_again",
    "measure_repeats",
    "need_briefs",
    "need_model",
    "new_child",
    "only_files",
    "passes_gates",
    "prefer_briefs",
    "prefer_self",
    "reason_to_stop",
    "run_text",
    "score",
    "settle",
    "smoke_test",
    "summary_text",
    "task_text",
    "thompson",
    "together",
    "unmeasured",
    "upper_bound",
    "vector",
]
