"""Stimulus sets from sounds made elsewhere. Start at `making.import_sounds`.

inventory     gathers the files of folders, zips and later repairs, and finds the broken ones
layouts       say what each file is: by its folder and name, or by `sheets`
understanding turns that into a `plan`, which the user can look at and correct
conversion    brings the sounds to one rate and level, and measures them
"""
