"""`hookpost import svix`: reading from Svix, translating, and writing to the stack.

Svix is another webhook sender, and the stack is the deployment of Hookpost that is being filled. In
these modules `theirs` is an object at Svix, and `ours` is its counterpart in the stack.
"""
