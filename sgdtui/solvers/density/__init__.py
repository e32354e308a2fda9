"""Laws given by a density on the line.

`quadrature` integrates one, `cells` lays cells over it, and `answers` makes it a Law. A diffusion's
`equation` is cut where its `noise` vanishes into `rooms`, which give its `stationary` laws. Its
`evolution` runs a `scharfetter_gummel` chain on a fitted `layout`, once its atoms have ceased to
`flow`.
"""
