"""`hookpost import svix`: reading from Svix, translating, and writing to the stack.

In these modules `theirs` is an object at Svix, and `ours` is its counterpart in the Hookpost stack.
"""
