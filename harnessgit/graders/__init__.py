"""Turning an output into a score.

Nothing here runs a program or calls a model: the runner does, and asks here what it meant.
"""

from harnessgit.graders.builtin import BUILTIN, check_expected, grade_builtin, has_label, same_answer
from harnessgit.graders.grade import Grade, GraderError, read_grade
from harnessgit.graders.judge import AUDIT, Judge, grade_by_judge

__all__ = [
    "AUDIT",
    "BUILTIN",
    "Grade",
    "GraderError",
    "Judge",
    "check_expected",
    "grade_builtin",
    "grade_by_judge",
    "has_label",
    "read_grade",
    "same_answer",
]
