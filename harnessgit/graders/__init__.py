"""Turning an output into a score.

Nothing here runs a program: the runner does, and asks here what it meant.
"""

from harnessgit.graders.builtin import BUILTIN, check_expected, grade_builtin
from harnessgit.graders.grade import Grade, GraderError, read_grade

__all__ = ["BUILTIN", "Grade", "GraderError", "check_expected", "grade_builtin", "read_grade"]
