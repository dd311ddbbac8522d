"""How camera RAW files are recognised, so that their previews are never taken for the picture."""

RAW_REFUSAL = "camera RAW is not supported; develop it to a 16-bit TIFF first"
RAW_SUFFIXES = frozenset(
    """.3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw .nef .nrw
    .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f""".split()  # noqa: SIM905
)
# Olympus, Panasonic, Fujifilm, Sigma and Canon. The others are TIFF inside.
RAW_SIGNATURE = rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|FOVb|....ftypcrx |II....HEAPCCDR"
