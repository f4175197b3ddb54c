# The operator starts the cluster, runs the job, and then removes the cluster.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: study
  namespace: facesphere
spec:
  job:
    spec:
      <<: &pod
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          fsGroup: 1000
          # Otherwise each new pod opens the study to the group, and changes every scan's date.
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        volumes:
          - name: data
            persistentVolumeClaim: {claimName: data}
          - name: keys
            secret: {secretName: keys, defaultMode: 288} # 0440
      # The operator removes the cluster only when this pod has succeeded or failed for good.
      restartPolicy: Never
      activeDeadlineSeconds: 86400
      initContainers:
        - <<: &container
            image: registry.example.org/facesphere:0.1.0
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            resources:
              requests: {cpu: "1", memory: 3Gi}
              limits: {memory: 3Gi}
            volumeMounts:
              - {name: data, mountPath: /data}
              - {name: keys, mountPath: /keys, readOnly: true}
          name: await-scheduler # the operator starts all pods at once
          args: [timeout, "900", bash, -c, "until : </dev/tcp/study-scheduler/8786; do sleep 2; done"]
      containers:
        - <<: *container
          name: job
          args:
            [facesphere, run, /data/scans, --out, /data/study,
             --scheduler, "tls://study-scheduler:8786"]
  cluster:
    spec:
      scheduler:
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: scheduler
              args:
                [dask, scheduler, --protocol, tls, --port, "8786",
                 --dashboard-address, "127.0.0.1:8787"] # it has no login
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              startupProbe:
                tcpSocket: {port: tcp-comm}
                periodSeconds: 2
                failureThreshold: 150
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: study
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 8
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: worker
              # Without --memory-limit, Dask divides the pod's memory by the node's cores.
              args:
                [dask, worker, "tls://study-scheduler:8786", --name, $(DASK_WORKER_NAME),
                 --nthreads, "1", --memory-limit, 2.5GiB,
                 --no-dashboard, --dashboard-address, "127.0.0.1:0"]
