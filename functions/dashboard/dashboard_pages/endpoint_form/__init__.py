"""The form that adds or edits an endpoint.

The module `pages` serves the form, and `inputs` converts between its inputs and an endpoint's
fields. The filter (`filter_rows`, `filter_cells`) and the `body_template` have modules of their
own. `edit_conflicts` finds the settings that someone else has changed while the form was open.
"""
