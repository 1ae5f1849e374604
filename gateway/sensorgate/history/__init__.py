"""The gateway's record of the past: raw input, each slot's best version, events and rejections.

    worker -> journal (in the store) -> compaction -> history.db -> pruning
                 +----------------------- reader -------+

Each commit adds an entry to the `journal`, in the transaction that fills the outbox. Now and then
`compaction` moves the entries into the `database`, as `blocks` of slots and `inputs`. The `reader`
lays the one over the other, and `views` reduces what it reads for plots. None of these imports
numpy. A `reclean` runs the engine over stored input, and its results enter the journal too.
"""
