"""Questions about versions of a harness, answered on dev and val. None of them opens the sealed test."""
