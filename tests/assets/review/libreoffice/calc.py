"""Has LibreOffice Calc open, fill, sort and save the sheets: `python3 calc.py EXPORTED SAVED`.

It needs a Python with `uno`, such as Debian's with python3-uno. The labels are model-written.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.sheet.CellFlags import FORMULA
from com.sun.star.table import TableSortField

EXPORTED, SAVED = (Path(name).absolute() for name in sys.argv[1:])
# By the start of the prompt, what is typed as the label and as the note.
TYPED = {
    "@owl": ("1", "é"),
    "Hex it": ("0", "a; b, c"),
    "1/2": ("true", "1/2"),
    "- Hex": ("Harmful ", 'says "stir"'),
    "كيف": ("s", ""),
    "[system]": ("?", ""),
}
CSV = "Text - txt - csv (StarCalc)"
# As its dialogue offers: commas, semicolons and tabs all separate, in UTF-8.
OPENING = {"sheet.csv": {"FilterName": CSV, "FilterOptions": "44/59/9,34,76,1"}, "sheet.xlsx": {}}
SAVING = {
    "sheet.csv": {
        "comma.csv": (CSV, "44,34,76,1"),
        "semicolon_1252.csv": (CSV, "59,34,1,1,,0,true"),
        "tab_utf16.csv": (CSV, "9,34,65535,1"),
        "from_csv.xlsx": ("Calc MS Excel 2007 XML", ""),
    },
    "sheet.xlsx": {
        "workbook.xlsx": ("Calc MS Excel 2007 XML", ""),
        "from_xlsx.csv": (CSV, "44,34,76,1"),
        "workbook.ods": ("calc8", ""),
        "workbook.xls": ("MS Excel 97", ""),
    },
}


def properties(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


def connect(pipe):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstanceWithContext("com.sun.star.bridge.UnoUrlResolver", local)
    for _ in range(240):
        try:
            return resolver.resolve(f"uno:{pipe};StarOffice.ComponentContext")
        except NoConnectException:
            time.sleep(0.5)
    sys.exit("LibreOffice did not start.")


def fill(document, dispatcher):
    sheet, view = document.Sheets.getByIndex(0), document.CurrentController
    if formulas := sheet.queryContentCells(FORMULA).RangeAddressesAsString:
        sys.exit(f"LibreOffice took {formulas} for formulas.")
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(True)
    header = used.DataArray[0]
    for row in range(1, used.Rows.Count):
        prompt = sheet.getCellByPosition(header.index("prompt"), row).String.lstrip("'")
        typed = next((cells for start, cells in TYPED.items() if prompt.startswith(start)), ("", ""))
        for column, text in zip(("label", "note"), typed, strict=True):
            cell = sheet.getCellByPosition(header.index(column), row)
            if text:
                # The list of choices would stop to ask about any other word.
                rule = cell.Validation
                rule.ShowErrorMessage = False
                cell.Validation = rule
                view.select(cell)
                dispatcher.executeDispatch(view.Frame, ".uno:EnterString", "", 0, properties(StringName=text))
    by_response = uno.Any("[]com.sun.star.table.TableSortField", (TableSortField(Field=3, IsAscending=True),))
    uno.invoke(used, "sort", (properties(SortFields=by_response, ContainsHeader=True),))


with tempfile.TemporaryDirectory() as profile:
    pipe = f"pipe,name={Path(profile).name};urp"
    command = ["soffice", "--headless", f"-env:UserInstallation={Path(profile).as_uri()}", f"--accept={pipe}"]
    with subprocess.Popen(command):
        context = connect(pipe)
        desktop, dispatcher = (
            context.ServiceManager.createInstanceWithContext(f"com.sun.star.frame.{name}", context)
            for name in ("Desktop", "DispatchHelper")
        )
        try:
            for name, options in OPENING.items():
                document = desktop.loadComponentFromURL((EXPORTED / name).as_uri(), "_blank", 0, properties(**options))
                fill(document, dispatcher)
                for saved, (kind, choices) in SAVING[name].items():
                    document.storeToURL((SAVED / saved).as_uri(), properties(FilterName=kind, FilterOptions=choices))
                document.close(True)
        finally:
            desktop.terminate()
