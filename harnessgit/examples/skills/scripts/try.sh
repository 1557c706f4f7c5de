#!/bin/sh
python3 -c 'import till; print(till.__all__)'
