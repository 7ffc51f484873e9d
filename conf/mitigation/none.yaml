# The model's own labels.
_target_: fairicl.mitigation.none.NoMitigation
name: none
