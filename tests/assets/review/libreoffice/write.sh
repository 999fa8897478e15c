#!/bin/sh
# Exports two sheets of answers.jsonl, and has LibreOffice fill them in and save them: `sh write.sh FOLDER`.
# Those in saved/ are from LibreOffice 7.4.7, with Debian's libreoffice-calc and python3-uno.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
saved=$(mkdir -p "$1" && cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
harm-assets scan "$here/answers.jsonl" --judge keywords_gcg
harm-assets review --export sheet.csv
harm-assets review --export sheet.xlsx --second-opinion
/usr/bin/python3 -I "$here/calc.py" "$work" "$saved"
