# Ships the logs of every pod on each node to the Kafka topic "pods"; see runnel-deploy(7).
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: runnel-pod-logs
spec:
  selector:
    matchLabels: {app: runnel-pod-logs}
  template:
    metadata:
      labels: {app: runnel-pod-logs}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70 # longer than the tools' own --stop-timeout
      tolerations:
        - operator: Exists
      containers:
        - name: runnel
          image: runnel:0.3.0 # replace it with your registry's name for the image
          args:
            - >-
              dir-tail '/var/log/pods/*/*/*.log' --container --positions pods.pos
              | ev-edit --set "node=$NODE_NAME" | kafka-put -t pods
          env:
            - {name: RUNNEL_BROKERS, value: "kafka:9092"}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            runAsUser: 0 # the logs belong to root
            seLinuxOptions: {type: spc_t} # SELinux denies other types the files of the node
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            - {name: state, mountPath: /var/lib/runnel}
      volumes:
        - name: logs
          hostPath: {path: /var/log/pods, type: Directory}
        # The positions must outlive the pod, or each new pod would send all logs again.
        - name: state
          hostPath: {path: /var/lib/runnel-pod-logs, type: DirectoryOrCreate}
