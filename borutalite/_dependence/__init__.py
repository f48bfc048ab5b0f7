"""Which null hypothesis each feature is tested under.

`detection` proposes keys and changes nothing. `adjustment` makes the rows exchangeable, and
`permutation` draws their shadows. `decomposition` combines those into null models.
"""
