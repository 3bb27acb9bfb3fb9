# Four shards on a shared volume. When they are done, from a pod with that volume:
#   argus-probe merge /runs/shard-* --out /runs/merged
# The image is any with Argus installed, such as the one that the Dockerfile builds.
apiVersion: batch/v1
kind: Job
metadata:
  name: argus
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  template:
    spec:
      restartPolicy: Never
      # Longer than an attempt's and the run's timeout.cleanup_s together.
      terminationGracePeriodSeconds: 150
      securityContext:
        fsGroup: 1000
      containers:
        - name: argus
          image: argus:local
          command: [sh, -c]
          # A replaced pod resumes its shard. $$ keeps Kubernetes from expanding $(…) itself.
          args:
            - |
              shard=$$((JOB_COMPLETION_INDEX + 1))
              out=/runs/shard-$shard
              if [ -s "$out/journal.jsonl" ]; then exec argus-probe resume "$out"; fi
              exec argus-probe run --target /config/agent.yaml --shard "$shard/4" --out "$out"
          envFrom:
            - secretRef: {name: agent-credentials}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: runs, mountPath: /runs}
      volumes:
        - name: config
          configMap: {name: argus-target}
        - name: runs
          persistentVolumeClaim: {claimName: argus-runs}
  podFailurePolicy:
    rules:
      # A failing probe or a bad file would only do the same again.
      - action: FailIndex
        onExitCodes: {operator: In, values: [2, 3]}
