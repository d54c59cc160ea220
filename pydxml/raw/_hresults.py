NAMES: dict[int, str] = {}
ORT_NAMES: dict[int, str] = {}
