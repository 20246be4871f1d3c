"""Train on generated scans, export one ONNX file, and predict from that file alone.

python examples/export_and_serve.py scan.onnx
"""

import sys

import hmilkit as hk
from hmilkit.explain import explain
from hmilkit.runtime import Predictor
from hmilkit.scans import generate_scans

if len(sys.argv) != 2:
    sys.exit(__doc__)
path = sys.argv[1]

# Where you train. The export is checked against the model before it is written.
hk.fit(generate_scans(1000), target="device_class").export_onnx(path)

# Where you serve. Nothing below needs torch.
predictor = Predictor(path, threads=1)
request = b'{"services": [{"port": 80}, {"port": 9100}, {"port": 631}], "uptime": 7}'
print(predictor.predict(request)[0], f"{predictor.predict_proba(request).max():.3f}")
print(predictor.drift)  # "uptime" is new to the model
print(explain(predictor, request))
