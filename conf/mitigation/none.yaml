# Uses the classifier's own decisions.
_target_: fairicl.mitigation.none.NoMitigation
name: none
