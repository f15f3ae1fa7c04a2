"""The revision of the code behind each cached result. Raise one whenever its output changes.

An entry of the catalogue has a revision of its own, for its networks and losses.
"""

FITTING = 1
ANYTIME = 1
ATTACKS = {"fgs": 1, "pgd": 1, "deepfool": 1, "cw": 1, "joint": 2, "transfer": 2, "tighten": 3}
JUDGING = 2
EVALUATING = 1
