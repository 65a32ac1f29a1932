apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: [{ name: registry }]
      terminationGracePeriodSeconds: 120
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: main
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: secrets, mountPath: /etc/backtrail/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes: [{ name: tmp, emptyDir: { sizeLimit: 4Gi } }]
