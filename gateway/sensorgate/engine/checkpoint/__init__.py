"""A stream's state as records for the store, and back.

A checkpoint holds only what changed since the one before. The daemon commits it together with the
messages that the same input gave, so a restored stream carries on exactly where its output ends.

| Part           | Holds                                     | Written                           |
|----------------|-------------------------------------------|-----------------------------------|
| `config`       | The stream's settings                     | At the start                      |
| `head`         | The version, the position, every `memory` | When a slot closes                |
| `memories`     | What the head's arrays are relative to    | Now and then                      |
| `node`         | One node and its columns                  | When they change                  |
| `log`          | New rows, and earlier cells that changed  | Appended; leaves with the window  |
| `open`         | Readings that wait for their slots        | Appended; dropped when they close |
| `state/NAME`   | What a part's `save` gives                | When it changes                   |
| a shelf's name | One record of that shelf                  | When it changes                   |
| `plugin/LABEL` | What a plugin remembers, in stripes       | Now and then                      |

A change of layout that a new field with a default cannot cover needs a new `VERSION`, and a step
in `migrations`.
"""
