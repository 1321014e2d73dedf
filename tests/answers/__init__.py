"""Learners' answers, a module for each notebook.

`right` marks an answer that must pass, and `wrong` one that must fail with those words.
"""

RIGHT, WRONG = [], []


def right(number):
    return lambda function: RIGHT.append((number, function)) or function


def wrong(number, words):
    return lambda function: WRONG.append((number, function, words)) or function
