# One image for the scheduler, the workers and the client, since their versions must match.
FROM python:3.15-slim

WORKDIR /opt/dprep
COPY pyproject.toml README.md LICENSE ./
COPY dprep dprep
RUN pip install --no-cache-dir ".[s3]" && rm -r /opt/dprep/*

# A new volume starts as a copy of /data, with its owner.
RUN useradd --create-home --uid 1000 dprep && install --directory --owner dprep --group dprep /data
COPY --chown=dprep:dprep jobs /data/jobs
USER dprep
WORKDIR /data

CMD ["dprep", "--help"]
