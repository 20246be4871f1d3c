"""Makes report.png, a picture of the schema report for generated scans. Needs Playwright and Chromium.

python docs/images/make_report.py
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import hmilkit as hk
from hmilkit.report import schema_html
from hmilkit.scans import generate_scans

html = schema_html(hk.infer_schema(generate_scans(5000)), title="Schema of generated device scans")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1180, "height": 690}, device_scale_factor=1.25)
    page.set_content(html)
    page.get_by_title("services[*].port", exact=True).click()
    page.screenshot(path=Path(__file__).with_name("report.png"))
