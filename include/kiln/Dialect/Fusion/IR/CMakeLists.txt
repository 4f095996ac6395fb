kiln_dialect(Fusion fusion)
