"""What the user asked for, and the limits that follow from it."""

budget: int | None = None  # bytes, for each tensor of an operator
integer_budget = 0  # the same for a tensor of integers, if there is a budget
fill = 0
forces_fill = False  # a marked integer reads as `fill`, and not as what made-up numbers led to


def is_within_budget(size: int, *, is_floating: bool = True) -> bool:
    return budget is None or size <= (budget if is_floating else integer_budget)
