# Set the image, which packaging/Dockerfile builds, and the server. Then: kubectl apply -f packaging/daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: pybpfprof
  labels:
    # The lower levels allow neither hostPID nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pybpfprof
  namespace: pybpfprof
data:
  agent.toml: |
    all-python = true
    output-dir = "/var/lib/pybpfprof"
    max-size = "256MB"
    pyroscope = "http://pyroscope.pyroscope.svc:4040"
    # kubectl -n pybpfprof create secret generic pybpfprof --from-file=token
    # pyroscope-token-file = "/run/secrets/pybpfprof/token"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pybpfprof
  namespace: pybpfprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pybpfprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pybpfprof
    spec:
      hostPID: true # It profiles its own PID namespace and those below.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: pybpfprof:0.1.0
          args: [agent, --config, /etc/pybpfprof/agent.toml, --host, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            runAsUser: 0 # Kubernetes gives capabilities to no other user.
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Remove SYS_ADMIN unless kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu nodes.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYS_ADMIN]
            # The runtimes' default profiles bar reading processes outside the container, and older ones perf events.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
            limits:
              memory: 512Mi
          volumeMounts:
            - { name: config, mountPath: /etc/pybpfprof, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/pybpfprof, readOnly: true }
            - { name: windows, mountPath: /var/lib/pybpfprof }
      volumes:
        - name: config
          configMap:
            name: pybpfprof
        - name: secrets
          secret:
            secretName: pybpfprof
            optional: true
        - name: windows # Outlasts a restart of the container, but not of the pod.
          emptyDir:
            sizeLimit: 384Mi
