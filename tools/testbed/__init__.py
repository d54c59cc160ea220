"""Windows Python with Microsoft's real DLLs: under Wine on Linux, in a virtual environment on Windows."""
