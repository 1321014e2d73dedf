"""A teacher's gradebook: the full sheet, its page, and a file for Canvas or Moodle to import.

A command calls `output.open_output` before its slow work, and then `sheet.write_gradebook` or, for
a competition, `competition_grades.write_competition_grades`.
"""
