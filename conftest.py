"""Keeps the suite away from real credentials, telemetry and chance."""

import gc
import os
import ssl

from hypothesis import HealthCheck, settings

for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_", "GEMINI_", "GOOGLE_", "OPENAI_"))]:
    del os.environ[name]

for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):  # Or the failures that tests provoke would become annotations.
    os.environ.pop(name, None)

os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", LANGSMITH_TRACING="false")
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

# A client reads a file of certificates whole when it is made, and a folder only when it needs one.
os.environ.pop("SSL_CERT_FILE", None)
os.environ.setdefault("SSL_CERT_DIR", ssl.get_default_verify_paths().openssl_capath)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

gc.set_threshold(20_000)  # With every SDK and framework imported, frequent collections slow the whole suite.

pytest_plugins = ["pytester"]
