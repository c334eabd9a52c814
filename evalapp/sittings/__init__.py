"""A participant's run through a study: admission, the plan, answers and exclusion."""
