FROM python:3.13-slim

# Git is for the agent's own use. The container takes the place of bubblewrap.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir /src \
    && rm -rf /src \
    && useradd --create-home --uid 1000 argus \
    && install -d -o argus -g argus /workspace

USER argus
WORKDIR /workspace
ENTRYPOINT ["argus"]
