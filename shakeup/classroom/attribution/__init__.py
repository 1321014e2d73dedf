"""Which student or team each submitted file belongs to. Start at `submissions.attribute_files`.

A file is attributed only by an exact match or by the teacher's owners file. Similarity suggests
an owner, and never assigns one.
"""
