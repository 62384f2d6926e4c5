"""The `leak` gate: does the statement give the fix away?"""
