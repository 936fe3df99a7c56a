AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Hookpost, a webhook sender with no servers.

Metadata:
  cfn-lint:
    config:
      # These checks object to the empty defaults of optional parameters. An empty value is never
      # used, because `Rules` demands each such parameter whenever its feature is switched on.
      ignore_checks: [W1030, W1033]

Parameters:
  FromEmail:
    Type: String
    Description: The address that warning emails come from. Verify it, or its domain, in SES.
    AllowedPattern: '[^@\s<>]+@[^@\s<>]+'
    ConstraintDescription: must be one plain address, like webhooks@example.com
  OperatorEmail:
    Type: String
    Description: The address that gets the alarms, and warnings that have no other recipient.
    AllowedPattern: '[^@\s<>]+@[^@\s<>]+'
    ConstraintDescription: must be one plain address, like ops@example.com
  Brand:
    Type: String
    Default: Hookpost
    Description: Your product's name, as shown in emails, the dashboard, the user agent and header names.
    AllowedPattern: "[A-Za-z0-9][A-Za-z0-9 .&'_+!-]{0,39}"
    ConstraintDescription: must be up to 40 ASCII letters, digits, spaces and . & ' _ + ! -, because it goes into headers
  BrandLogoUrl:
    Type: String
    Default: ""
    Description: The https URL of a square logo for the dashboard.
    AllowedPattern: '(https://[A-Za-z0-9.-]+(:[0-9]+)?/\S*)?'
    ConstraintDescription: must be empty or an https URL
  BrandColor:
    Type: String
    Default: "#4353d9"
    Description: The colour of buttons and links, in the dashboard and in email.
    AllowedPattern: "#[0-9A-Fa-f]{6}"
    ConstraintDescription: "must be like #4353d9"
  DefaultRetryPolicy:
    Type: String
    Default: steady
    Description: The retry schedule (backoff) of endpoints that have not chosen one. It is steady, quick or patient.
    AllowedValues: [steady, quick, patient]
  DefaultExtraSignature:
    Type: String
    Default: none
    Description: The extraSignature of endpoints that have not chosen one. It is none, svix or stripe.
    AllowedValues: [none, svix, stripe]
  DefaultAutoRecover:
    Type: String
    Default: "false"
    Description: The autoRecover of endpoints that have not chosen. With true, a failing endpoint is probed, and gets what it missed when it works again.
    AllowedValues: ["true", "false"]
  DisableAfterSeconds:
    Type: Number
    Default: 259200
    Description: How long an endpoint must keep failing before it is disabled. The default is three days.
    MinValue: 1
  RetentionDays:
    Type: String
    Default: "0"
    Description: The days, from 14 to 9999, for which newly published events and their deliveries are kept. 0 keeps them for ever.
    AllowedPattern: 0|1[4-9]|[2-9][0-9]|[1-9][0-9]{2,3}
    ConstraintDescription: must be 0, which keeps all, or from 14 to 9999
  Envelope:
    Type: String
    Default: "true"
    Description: With true, the request body wraps an event's data with its id, type and timestamp. With false, the data is the whole body.
    AllowedValues: ["true", "false"]
  PortalUrl:
    Type: String
    Default: ""
    Description: The URL of your page that hands out portal links, with {tenant} and {endpoint} in it. Emails and signed-out pages link to it.
    AllowedPattern: '(https?://\S+)?'
    ConstraintDescription: must be empty or a URL
  PortalOrigins:
    Type: String
    Default: ""
    Description: Comma-separated origins that may show a tenant's pages in a frame.
    AllowedPattern: '( *https?://(\*\.)?[A-Za-z0-9.-]+(:([0-9]+|\*))?/? *(,|$))*'
    ConstraintDescription: must be empty or origins with no path, like https://app.example.com
  AllowedNetworks:
    Type: String
    Default: ""
    Description: Comma-separated CIDRs that are exempt from SSRF protection. Every tenant's endpoints may point at them.
    AllowedPattern: '( *(((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(/(3[0-2]|[12]?\d))?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(/(12[0-8]|1[01]\d|[1-9]?\d))?) *(,|$))*'
    ConstraintDescription: must be empty or CIDRs, like 10.1.0.0/16,10.2.0.0/16
  AllowHttp:
    Type: String
    Default: "false"
    Description: Whether endpoints may use plain http.
    AllowedValues: ["true", "false"]
  AwsDestinations:
    Type: String
    Default: "false"
    Description: With true, customers may have events sent to their own SQS queues, SNS topics and EventBridge buses. The sender may then assume roles in other AWS accounts.
    AllowedValues: ["true", "false"]
  IntakeSources:
    Type: String
    Default: ""
    Description: Comma-separated ARNs of the EventBridge rules and SNS topics that may send to the intake queue.
    AllowedPattern: '(arn:aws[a-z-]*:(events:[a-z0-9-]+:\d{12}:rule/[\w./-]+|sns:[a-z0-9-]+:\d{12}:[\w.-]+)(,(?=arn:)|$))*'
    ConstraintDescription: must be empty or ARNs of rules and topics, with no wildcard, joined by commas without spaces
  SendersPerLane:
    Type: Number
    Default: 50
    Description: The most concurrent invocations for each of the three sender queues (lanes), the intake queue and the jobs queue. Use 2 while your Lambda concurrency quota is 10; slow tenants then share the retry queue.
    MinValue: 2
    MaxValue: 1000
  BatchMemory:
    Type: Number
    Default: 512
    Description: The memory in MB, and so the CPU share, of the function that publishes batches. With 1769, 100 events to 50 endpoints each fit in one call. A new account may allow only 512.
    MinValue: 512
    MaxValue: 1769
  SteadyRate:
    Type: String
    Default: "0"
    Description: The deliveries a second for which the table is provisioned, with auto scaling. It is 10, 30, 100, 300, 1000 or 3000, or 0 for on demand.
    AllowedValues: ["0", "10", "30", "100", "300", "1000", "3000"]
  TableClass:
    Type: String
    Default: STANDARD
    Description: The class of the DynamoDB table. With STANDARD_INFREQUENT_ACCESS, storage costs 60% less and requests 25% more. Change it in a deploy of its own.
    AllowedValues: [STANDARD, STANDARD_INFREQUENT_ACCESS]
  Paused:
    Type: String
    Default: "false"
    Description: With true, events are accepted but nothing is sent. Unlike hookpost pause, this needs no working function.
    AllowedValues: ["true", "false"]
  ApiRateLimit:
    Type: Number
    Default: 0
    Description: The rate limit of each API route, in requests a second. 0 leaves the account's limit. To lift a limit later, raise it, because API Gateway may not remove it.
    MinValue: 0
  ApiBurstLimit:
    Type: Number
    Default: 500
    Description: The burst of requests that ApiRateLimit allows.
    MinValue: 1
  SenderSubnets:
    Type: String
    Default: ""
    Description: Comma-separated private subnets with a NAT gateway, for fixed egress IP addresses.
    AllowedPattern: (subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?
    ConstraintDescription: must be empty or subnet ids, joined by commas without spaces
  SenderSecurityGroups:
    Type: String
    Default: ""
    Description: Comma-separated security groups that go with SenderSubnets.
    AllowedPattern: (sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?
    ConstraintDescription: must be empty or security group ids, joined by commas without spaces
  DomainName:
    Type: String
    Default: ""
    Description: A custom domain for the API and the dashboard, like webhooks.example.com.
  DomainCertificateArn:
    Type: String
    Default: ""
    Description: An ACM certificate for DomainName, in this region.
  OidcIssuer:
    Type: String
    Default: ""
    Description: The issuer URL of the OpenID Connect provider through which your staff sign in to the dashboard. Admin keys then no longer sign in.
    MaxLength: 256
    AllowedPattern: '((https://[A-Za-z0-9.-]+|http://(localhost|127\.0\.0\.1))(:[0-9]+)?(/[\w~-][\w.~-]*)*/?)?'
    ConstraintDescription: must be empty or an https URL without /.well-known/openid-configuration, like https://accounts.google.com
  OidcClientId:
    Type: String
    Default: ""
    Description: The client id that the provider has given to this stack.
    AllowedPattern: '\S{0,256}'
    ConstraintDescription: must be at most 256 characters, without spaces
  OidcSecretArn:
    Type: String
    Default: ""
    Description: The secret in Secrets Manager that holds the client secret, as plain text.
    AllowedPattern: '(arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z0-9]{6})?'
    ConstraintDescription: must be empty or the whole ARN of a secret, which ends in a hyphen and six characters
  OidcAdmins:
    Type: String
    Default: ""
    Description: Who may sign in with full access, as comma-separated email addresses, @domain or group:name.
    MaxLength: 800
    AllowedPattern: '( *([A-Za-z0-9._%+''=-]*@[A-Za-z0-9][A-Za-z0-9.-]*|group: *[^,\s]([^,]*[^,\s])?) *(,(?! *$)|$))*'
    ConstraintDescription: must be at most 800 characters, like jo@example.com,@example.com,group:ops, with no comma at the end
  OidcReaders:
    Type: String
    Default: ""
    Description: Who may sign in read-only, in the same form. Anyone who is on neither list is refused.
    MaxLength: 800
    AllowedPattern: '( *([A-Za-z0-9._%+''=-]*@[A-Za-z0-9][A-Za-z0-9.-]*|group: *[^,\s]([^,]*[^,\s])?) *(,(?! *$)|$))*'
    ConstraintDescription: must be at most 800 characters, like jo@example.com,@example.com,group:ops, with no comma at the end
  KmsKeyArn:
    Type: String
    Default: ""
    Description: Your own KMS key in this region, for the table, the bucket and the intake queues. Without it, AWS encrypts them for free.
    AllowedPattern: '(arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[a-z0-9-]+)?'
    ConstraintDescription: must be empty or the ARN of a key, and not of an alias
  TrafficDashboard:
    Type: String
    Default: "false"
    Description: With true, a CloudWatch dashboard shows the traffic. AWS bills $3 a month for one.
    AllowedValues: ["true", "false"]
  LogRetentionDays:
    Type: Number
    Default: 30
    Description: The days for which the functions' logs are kept.
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SenderSubnets, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SenderSecurityGroups, ""]]
        AssertDescription: SenderSubnets needs SenderSecurityGroups.
  DomainNeedsCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref DomainCertificateArn, ""]]
        AssertDescription: DomainName needs DomainCertificateArn.
  SingleSignOnIsComplete:
    RuleCondition: !Or
      - !Not [!Equals [!Ref OidcIssuer, ""]]
      - !Not [!Equals [!Ref OidcClientId, ""]]
      - !Not [!Equals [!Ref OidcSecretArn, ""]]
      - !Not [!Equals [!Ref OidcAdmins, ""]]
      - !Not [!Equals [!Ref OidcReaders, ""]]
    Assertions:
      - Assert: !And
          - !Not [!Equals [!Ref OidcIssuer, ""]]
          - !Not [!Equals [!Ref OidcClientId, ""]]
          - !Not [!Equals [!Ref OidcSecretArn, ""]]
        AssertDescription: If any Oidc parameter is set, single sign-on needs all of OidcIssuer, OidcClientId and OidcSecretArn.

Mappings:
  # The table's provisioned capacity for each SteadyRate, in deliveries a second.
  # A delivery takes 6 writes and 4 reads of the table, and 2 writes of the due index. A delivery
  # that fails all its attempts also takes 3 writes of the list index, and in an outage every
  # delivery does. Writes, Reads, DueWrites and ListWrites cover that load at 70% utilization. Spare
  # is the read capacity of each index, and Most is the upper limit of auto scaling.
  Capacity:
    "0": { Writes: 1, Reads: 1, DueWrites: 1, ListWrites: 1, Spare: 1, Most: 1 } # not used: the table is on demand
    "10": { Writes: 86, Reads: 58, DueWrites: 29, ListWrites: 43, Spare: 5, Most: 1000 }
    "30": { Writes: 258, Reads: 172, DueWrites: 86, ListWrites: 129, Spare: 5, Most: 3000 }
    "100": { Writes: 858, Reads: 572, DueWrites: 286, ListWrites: 429, Spare: 10, Most: 10000 }
    "300": { Writes: 2572, Reads: 1715, DueWrites: 858, ListWrites: 1286, Spare: 30, Most: 30000 }
    "1000": { Writes: 8572, Reads: 5715, DueWrites: 2858, ListWrites: 4286, Spare: 100, Most: 40000 }
    "3000": { Writes: 25715, Reads: 17143, DueWrites: 8572, ListWrites: 12858, Spare: 300, Most: 40000 }

Conditions:
  IsProvisioned: !Not [!Equals [!Ref SteadyRate, "0"]]
  IsInfrequentAccess: !Equals [!Ref TableClass, STANDARD_INFREQUENT_ACCESS]
  # An SQS trigger's concurrency cannot be limited to less than 2, so five triggers would use up an
  # account's concurrency quota of 10. The smallest setting therefore does without the slow lane.
  HasSlowLane: !Not [!Equals [!Ref SendersPerLane, "2"]]
  HasTrafficDashboard: !Equals [!Ref TrafficDashboard, "true"]
  HasAwsDestinations: !Equals [!Ref AwsDestinations, "true"]
  HasIntakeSources: !Not [!Equals [!Ref IntakeSources, ""]]
  HasSubnets: !Not [!Equals [!Ref SenderSubnets, ""]]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasSingleSignOn: !Not [!Equals [!Ref OidcSecretArn, ""]]
  HasKmsKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasThrottle: !Not [!Equals [!Ref ApiRateLimit, "0"]]
  IsSending: !Equals [!Ref Paused, "false"]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    MemorySize: 512
    Timeout: 29
    Layers: [!Ref CoreLayer]
    # SystemLogLevel WARN leaves out Lambda's START, END and REPORT lines. ApplicationLogLevel must
    # not be above INFO, or the log lines that carry metrics would be dropped too.
    LoggingConfig: { LogGroup: !Ref Logs, LogFormat: JSON, SystemLogLevel: WARN, ApplicationLogLevel: INFO }
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        TABLE_NAME: !Ref Table
        BUCKET_NAME: !Ref Bucket
        FIRST_LANE_URL: !Ref FirstLane
        RETRY_LANE_URL: !Ref RetryLane
        SLOW_LANE_URL: !If [HasSlowLane, !Ref SlowLane, !Ref RetryLane]
        SENDERS_PER_LANE: !Ref SendersPerLane
        RETRY_LANE_ARN: !GetAtt RetryLane.Arn
        JOBS_QUEUE_URL: !Ref JobsQueue
        SCHEDULE_GROUP: !Ref ScheduleGroup
        SCHEDULER_ROLE_ARN: !GetAtt SchedulerRole.Arn
        ADMIN_SECRET_ARN: !Ref AdminKey
        BRAND: !Ref Brand
        BRAND_LOGO_URL: !Ref BrandLogoUrl
        BRAND_COLOR: !Ref BrandColor
        PORTAL_URL: !Ref PortalUrl
        PORTAL_ORIGINS: !Ref PortalOrigins
        FROM_EMAIL: !Ref FromEmail
        OPERATOR_EMAIL: !Ref OperatorEmail
        DEFAULT_RETRY_POLICY: !Ref DefaultRetryPolicy
        DEFAULT_EXTRA_SIGNATURE: !Ref DefaultExtraSignature
        DEFAULT_AUTO_RECOVER: !Ref DefaultAutoRecover
        PAUSED: !Ref Paused
        DISABLE_AFTER_SECONDS: !Ref DisableAfterSeconds
        RETENTION_DAYS: !Ref RetentionDays
        ENVELOPE: !Ref Envelope
        ALLOWED_NETWORKS: !Ref AllowedNetworks
        ALLOW_HTTP: !Ref AllowHttp
        DESTINATIONS_PRINCIPAL: !If [HasAwsDestinations, !GetAtt SenderRole.Arn, ""]
        # This is empty on AWS. It is declared because `sam local invoke --env-vars` can only set
        # variables that the template names.
        LOCAL_AWS_URL: ""

Resources:
  # Data

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      # The default is left unsaid, so that an upgrade does not look like a change of class. DynamoDB
      # refuses to combine that with any other change of the table.
      TableClass: !If [IsInfrequentAccess, !Ref TableClass, !Ref AWS::NoValue]
      BillingMode: !If [IsProvisioned, PROVISIONED, PAY_PER_REQUEST]
      ProvisionedThroughput: !If
        - IsProvisioned
        - ReadCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, Reads]
          WriteCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, Writes]
        - !Ref AWS::NoValue
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: shard, AttributeType: "N" }
        - { AttributeName: checkAt, AttributeType: "N" }
        - { AttributeName: list, AttributeType: S }
        - { AttributeName: order, AttributeType: S }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: shard, KeyType: HASH }
            - { AttributeName: checkAt, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
          ProvisionedThroughput: !If
            - IsProvisioned
            - ReadCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, Spare]
              WriteCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, DueWrites]
            - !Ref AWS::NoValue
        - IndexName: list
          KeySchema:
            - { AttributeName: list, KeyType: HASH }
            - { AttributeName: order, KeyType: RANGE }
          Projection: { ProjectionType: INCLUDE, NonKeyAttributes: [test, ttl] }
          ProvisionedThroughput: !If
            - IsProvisioned
            - ReadCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, Spare]
              WriteCapacityUnits: !FindInMap [Capacity, !Ref SteadyRate, ListWrites]
            - !Ref AWS::NoValue
      TimeToLiveSpecification: { AttributeName: ttl, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      # With false, DynamoDB still encrypts the table, with a key of its own that is not billed. The
      # property must stay, because CloudFormation fails an update that removes it.
      SSESpecification: !If
        - HasKmsKey
        - { SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn }
        - { SSEEnabled: false }

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKmsKey
            # A bucket key saves most of the requests to KMS.
            - ServerSideEncryptionByDefault: { SSEAlgorithm: aws:kms, KMSMasterKeyID: !Ref KmsKeyArn }
              BucketKeyEnabled: true
            - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition: { Bool: { aws:SecureTransport: "false" } }

  AdminKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: !Sub The first admin key of ${AWS::StackName}.
      GenerateSecretString: { PasswordLength: 48, ExcludePunctuation: true }

  # The queues of wake-ups, which are messages that only say which record to look at. The three
  # "lanes" feed the sender functions. A queue's visibility timeout is six times the timeout of the
  # function that reads it.

  FirstLane:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5 }

  RetryLane:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5 }

  SlowLane:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5 }

  JobsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5 }

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  ScheduleGroup:
    Type: AWS::Scheduler::ScheduleGroup

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: scheduler.amazonaws.com }
            Action: sts:AssumeRole
            Condition: { StringEquals: { aws:SourceAccount: !Ref AWS::AccountId } }
      Policies:
        - PolicyName: wake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - { Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt RetryLane.Arn }

  # The intake queue, through which events can be published. Unlike a wake-up, a message here is the
  # only copy of its event.

  IntakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      MessageRetentionPeriod: 1209600
      # This is 1 KiB under the limit of SQS, so that a rejected message still fits into
      # IntakeRejects with the reason added.
      MaximumMessageSize: 1047552
      # SNS and EventBridge can write to a queue that SQS encrypts, or whose KMS key has a policy that
      # allows them to. SQS refuses a queue that has both properties.
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      # 480 receives take a day, which is meant to outlast an outage. An invalid message does not
      # wait that long, because the function moves it to IntakeRejects at once.
      RedrivePolicy: { deadLetterTargetArn: !GetAtt IntakeRejects.Arn, maxReceiveCount: 480 }

  IntakeRejects:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      SqsManagedSseEnabled: !If [HasKmsKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKmsKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  IntakePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: HasIntakeSources
    Properties:
      Queues: [!Ref IntakeQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: [events.amazonaws.com, sns.amazonaws.com] }
            Action: sqs:SendMessage
            Resource: !GetAtt IntakeQueue.Arn
            Condition: { ArnEquals: { aws:SourceArn: !Split [",", !Ref IntakeSources] } }

  # The API

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings: !If
        - HasThrottle
        - { ThrottlingRateLimit: !Ref ApiRateLimit, ThrottlingBurstLimit: !Ref ApiBurstLimit }
        - !Ref AWS::NoValue

  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - { CertificateArn: !Ref DomainCertificateArn, EndpointType: REGIONAL, SecurityPolicy: TLS_1_2 }

  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      ApiId: !Ref HttpApi
      DomainName: !Ref Domain
      Stage: !Ref HttpApi.Stage

  # Functions. With KmsKeyArn, each may use the key only through the services in which it keeps data.
  # Using the table and reading from the bucket or a queue take Decrypt. Writing to the bucket or a
  # queue also takes GenerateDataKey.

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: { BuildMethod: makefile, BuildArchitecture: arm64 }
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  IngestFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/ingest
      Handler: ingest_function.handle
      Events:
        Publish:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: /v1/events }
        SvixMessage:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: POST, Path: "/api/v1/app/{app}/msg" }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/*
            # Without ListBucket, S3 answers AccessDenied for an object that is missing.
            - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn]
            - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !GetAtt AdminKey.Id }
            - !If
              - HasKmsKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
                Condition:
                  StringEquals:
                    kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
              - !Ref AWS::NoValue

  # This runs the same code as IngestFunction. It is a separate function so that only batches pay
  # for the larger memory.
  BatchFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/ingest
      Handler: ingest_function.handle
      MemorySize: !Ref BatchMemory
      Events:
        PublishBatch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: /v1/events/batch }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${Bucket.Arn}/*
            - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn]
            - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !GetAtt AdminKey.Id }
            - !If
              - HasKmsKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
                Condition:
                  StringEquals:
                    kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
              - !Ref AWS::NoValue

  IntakeFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/intake
      Handler: intake_function.handle
      Role: !GetAtt IntakeRole.Arn
      Environment:
        Variables:
          INTAKE_REJECTS_URL: !Ref IntakeRejects
      Events:
        Intake:
          Type: SQS
          Properties:
            Queue: !GetAtt IntakeQueue.Arn
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref SendersPerLane }

  IntakeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
      Policies:
        - PolicyName: intake
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
              - { Effect: Allow, Action: [s3:GetObject, s3:PutObject], Resource: !Sub "${Bucket.Arn}/*" }
              - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                Resource: !GetAtt IntakeQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn, !GetAtt IntakeRejects.Arn]
              - !If
                - HasKmsKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringEquals:
                      kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com", !Sub "sqs.${AWS::Region}.amazonaws.com"]
                - !Ref AWS::NoValue

  SenderFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/sender
      Handler: sender_function.handle
      Timeout: 60
      # The memory is small because the sender is billed while it waits for receivers. Less would
      # slow first attempts down, because Lambda gives CPU in proportion to memory.
      MemorySize: 256
      # Each retry is a hop from Lambda to SQS to Lambda, and AWS's loop detection would cut that
      # chain after about 16 hops. The endpoint's retry policy limits the chain instead.
      RecursiveLoop: Allow
      Role: !GetAtt SenderRole.Arn
      Environment:
        Variables:
          # This makes glibc give back the memory of a large body, which each thread would keep.
          MALLOC_MMAP_THRESHOLD_: "131072"
      VpcConfig: !If
        - HasSubnets
        - SubnetIds: !Split [",", !Ref SenderSubnets]
          SecurityGroupIds: !Split [",", !Ref SenderSecurityGroups]
        - !Ref AWS::NoValue
      Events:
        # The triggers have no batching window, because even a short one can delay a message by 20 s
        # on a quiet queue.
        FirstLane:
          Type: SQS
          Properties:
            Queue: !GetAtt FirstLane.Arn
            Enabled: !If [IsSending, true, false]
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref SendersPerLane }

  # This runs the same code as SenderFunction, for the lanes that have the failing and the slow
  # endpoints. It mostly waits for timeouts, so it has less memory, and thereby less CPU. The
  # benchmarks check that the heaviest batch still fits into its memory and its time.
  RetrySenderFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/sender
      Handler: sender_function.handle
      Timeout: 60
      MemorySize: 160
      RecursiveLoop: Allow
      Role: !GetAtt SenderRole.Arn
      Environment:
        Variables:
          MALLOC_MMAP_THRESHOLD_: "131072"
      VpcConfig: !If
        - HasSubnets
        - SubnetIds: !Split [",", !Ref SenderSubnets]
          SecurityGroupIds: !Split [",", !Ref SenderSecurityGroups]
        - !Ref AWS::NoValue
      Events:
        RetryLane:
          Type: SQS
          Properties:
            Queue: !GetAtt RetryLane.Arn
            Enabled: !If [IsSending, true, false]
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref SendersPerLane }
        SlowLane:
          Type: SQS
          Properties:
            Queue: !GetAtt SlowLane.Arn
            Enabled: !If [HasSlowLane, !If [IsSending, true, false], false]
            BatchSize: 10
            MaximumBatchingWindowInSeconds: 0
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref SendersPerLane }

  # This role is written out, because the role that SAM generates for a function with an SQS trigger
  # may read every queue in the account.
  SenderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns:
        - !If
          - HasSubnets
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole
          - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
      Policies:
        - PolicyName: sender
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition: { "ForAllValues:StringLike": { dynamodb:LeadingKeys: ["line#*"] } }
              - { Effect: Allow, Action: s3:GetObject, Resource: !Sub "${Bucket.Arn}/*" }
              - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage, sqs:SendMessage]
                Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn]
              - Effect: Allow
                Action: scheduler:CreateSchedule
                Resource: !Sub arn:${AWS::Partition}:scheduler:${AWS::Region}:${AWS::AccountId}:schedule/${ScheduleGroup}/*
              - Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt SchedulerRole.Arn
                Condition: { StringEquals: { iam:PassedToService: scheduler.amazonaws.com } }
              - !If
                - HasAwsDestinations
                - { Effect: Allow, Action: sts:AssumeRole, Resource: !Sub "arn:${AWS::Partition}:iam::*:role/*" }
                - !Ref AWS::NoValue
              # Tenants choose the role, so it must never be one of this account's.
              - !If
                - HasAwsDestinations
                - { Effect: Deny, Action: sts:AssumeRole, Resource: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*" }
                - !Ref AWS::NoValue
              - !If
                - HasKmsKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringEquals:
                      kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
                - !Ref AWS::NoValue

  BacklogFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/backlog
      Handler: backlog_function.handle
      Timeout: 30
      # A job runs as a chain of invocations, each of which queues a message for the next. AWS's
      # loop detection must not cut that chain, which ends when the job runs out of work.
      RecursiveLoop: Allow
      Role: !GetAtt BacklogRole.Arn
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt JobsQueue.Arn
            BatchSize: 1
            MaximumBatchingWindowInSeconds: 0
            ScalingConfig: { MaximumConcurrency: !Ref SendersPerLane }
        # This schedule starts the job that deletes expired data from the bucket.
        EveryDay:
          Type: Schedule
          Properties: { Schedule: rate(1440 minutes) }

  BacklogRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
      Policies:
        - PolicyName: backlog
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:DeleteItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: [!Sub "${Table.Arn}/index/due", !Sub "${Table.Arn}/index/list"]
              - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
              - { Effect: Allow, Action: [s3:DeleteObject, s3:GetObject], Resource: !Sub "${Bucket.Arn}/*" }
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage, sqs:SendMessage]
                Resource: !GetAtt JobsQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn]
              - !If
                - HasKmsKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringEquals:
                      kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
                - !Ref AWS::NoValue

  MonitorFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/monitor
      Handler: monitor_function.handle
      Timeout: 120
      # A failed run is not retried, because the next scheduled run does the same work.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Environment:
        Variables:
          DASHBOARD_ORIGIN: !If [HasDomain, !Sub "https://${DomainName}", !GetAtt HttpApi.ApiEndpoint]
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: dynamodb:Query
              Resource: [!Sub "${Table.Arn}/index/due", !Sub "${Table.Arn}/index/list"]
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn, !GetAtt JobsQueue.Arn]
            # The identity is a wildcard because, in the SES sandbox, the recipient's identity is
            # checked as well as the sender's.
            - Effect: Allow
              Action: ses:SendEmail
              Resource:
                - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
                - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
              Condition: { StringEquals: { ses:FromAddress: !Ref FromEmail } }
            - !If
              - HasKmsKey
              - Effect: Allow
                Action: kms:Decrypt
                Resource: !Ref KmsKeyArn
                Condition:
                  StringEquals:
                    kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com"]
              - !Ref AWS::NoValue

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/api
      Handler: api_function.handle
      Environment:
        Variables:
          # The API only tells these to `hookpost doctor`.
          STACK_REGION: !Ref AWS::Region
          LOG_GROUP: !Ref Logs
          INTAKE_QUEUE_URL: !Ref IntakeQueue
      Events:
        # The path variable must be called `{proxy+}`. SAM turns only that name into a wildcard in
        # the permission that lets API Gateway invoke the function.
        Api:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/v1/{proxy+}" }
        Svix:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/{proxy+}" }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:DeleteItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/list" }
            - { Effect: Allow, Action: [s3:DeleteObject, s3:GetObject, s3:PutObject], Resource: !Sub "${Bucket.Arn}/*" }
            - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn, !GetAtt JobsQueue.Arn]
            - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !GetAtt AdminKey.Id }
            - !If
              - HasKmsKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
                Condition:
                  StringEquals:
                    kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
              - !Ref AWS::NoValue

  DashboardFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: functions }
    Properties:
      CodeUri: functions/dashboard
      Handler: dashboard_function.handle
      Environment:
        Variables:
          OIDC_ISSUER: !Ref OidcIssuer
          OIDC_CLIENT_ID: !Ref OidcClientId
          OIDC_SECRET_ARN: !Ref OidcSecretArn
          OIDC_ADMINS: !Ref OidcAdmins
          OIDC_READERS: !Ref OidcReaders
      Events:
        Root:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: GET, Path: / }
        Home:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: /dashboard }
        Pages:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/dashboard/{proxy+}" }
      Policies:
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:DeleteItem, dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
              Resource: !GetAtt Table.Arn
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/list" }
            - { Effect: Allow, Action: [s3:GetObject, s3:PutObject], Resource: !Sub "${Bucket.Arn}/*" }
            - { Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn }
            - Effect: Allow
              Action: sqs:SendMessage
              Resource: [!GetAtt FirstLane.Arn, !GetAtt RetryLane.Arn, !GetAtt SlowLane.Arn, !GetAtt JobsQueue.Arn]
            - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !GetAtt AdminKey.Id }
            - !If
              - HasSingleSignOn
              - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref OidcSecretArn }
              - !Ref AWS::NoValue
            - !If
              - HasKmsKey
              - Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: !Ref KmsKeyArn
                Condition:
                  StringEquals:
                    kms:ViaService: [!Sub "dynamodb.${AWS::Region}.amazonaws.com", !Sub "s3.${AWS::Region}.amazonaws.com"]
              - !Ref AWS::NoValue

  # All functions share one log group, so that one query can follow an event from end to end.
  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Traffic metrics, which are taken from the line that the sender logs for each attempt.

  Attempts:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "attempt" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Hookpost/${AWS::StackName}", MetricName: Attempts, MetricValue: "1", Unit: Count }

  FailedAttempts:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "attempt" && $.failed IS TRUE }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Hookpost/${AWS::StackName}", MetricName: FailedAttempts, MetricValue: "1", Unit: Count }

  AttemptDuration:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "attempt" }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Hookpost/${AWS::StackName}", MetricName: AttemptDuration, MetricValue: "$.ms", Unit: Milliseconds }

  # The attempts of pollers and of `hookpost listen` are left out, because they wait to be collected.
  AttemptWait:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "attempt" && $.listener NOT EXISTS }'
      MetricTransformations:
        - { MetricNamespace: !Sub "Hookpost/${AWS::StackName}", MetricName: AttemptWait, MetricValue: "$.waitMs", Unit: Milliseconds }

  Traffic:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasTrafficDashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Attempts", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Hookpost/${AWS::StackName}", "Attempts"],
              ["Hookpost/${AWS::StackName}", "FailedAttempts"]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Duration of an attempt", "region": "${AWS::Region}", "period": 60, "metrics": [
              ["Hookpost/${AWS::StackName}", "AttemptDuration", {"stat": "p50"}],
              ["Hookpost/${AWS::StackName}", "AttemptDuration", {"stat": "p99"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Wait for an attempt that is due", "region": "${AWS::Region}", "period": 60, "metrics": [
              ["Hookpost/${AWS::StackName}", "AttemptWait", {"stat": "p50"}],
              ["Hookpost/${AWS::StackName}", "AttemptWait", {"stat": "p99"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Wake-ups waiting in each lane", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FirstLane.QueueName}", {"label": "first"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${RetryLane.QueueName}", {"label": "retry"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SlowLane.QueueName}", {"label": "slow"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "API requests", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}}
        ]}

  # Alarms. Each has an entry of the same name in docs/runbook.md.

  Alarms:
    Type: AWS::SNS::Topic
    Properties:
      Subscription:
        - { Protocol: email, Endpoint: !Ref OperatorEmail }

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "A wake-up failed five times. Runbook: DeadLetters."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - { Name: QueueName, Value: !GetAtt DeadLetters.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  IntakeRejectsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "A message of the intake queue was not published. Runbook: IntakeRejects."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - { Name: QueueName, Value: !GetAtt IntakeRejects.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  FirstLaneAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "First attempts are waiting for a sender. Runbook: FirstLaneAge."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions:
        - { Name: QueueName, Value: !GetAtt FirstLane.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 300
      TreatMissingData: notBreaching

  # The threshold is above the longest delay of a message, 15 minutes, in case SQS counts a delay as
  # part of the message's age.
  RetryLaneAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "Retries are waiting for a sender. Runbook: RetryLaneAge."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions:
        - { Name: QueueName, Value: !GetAtt RetryLane.QueueName }
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800
      TreatMissingData: notBreaching

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The API or the dashboard is answering 5xx. Runbook: ApiErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions:
        - { Name: ApiId, Value: !Ref HttpApi }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching

  SenderErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The sender function is crashing. Runbook: SenderErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref SenderFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  RetrySenderErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The sender function for retries is crashing. Runbook: RetrySenderErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref RetrySenderFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  IntakeErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The intake function is crashing. Runbook: IntakeErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref IntakeFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  BacklogErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The backlog function is crashing. Runbook: BacklogErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref BacklogFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  FaultsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "Calls to AWS are failing inside the functions. Runbook: Faults."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: Hookpost
      MetricName: Faults
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "Deliveries or jobs are more than ten minutes late. OK does not prove that all have caught up. Runbook: Overdue."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: Hookpost
      MetricName: Overdue
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  GivenUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "A fault of ours has left a delivery exhausted. It must be recovered even after OK. Runbook: GivenUp."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: Hookpost
      MetricName: GivenUp
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  MailRefusedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "SES keeps refusing warnings. Runbook: MailRefused."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: Hookpost
      MetricName: MailRefused
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: Sum
      # A refused email is retried as seldom as once an hour, and the alarm must stay on in between.
      Period: 900
      EvaluationPeriods: 10
      DatapointsToAlarm: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching

  MonitorErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The monitor function is crashing. Runbook: MonitorErrors."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions:
        - { Name: FunctionName, Value: !Ref MonitorFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 2
      TreatMissingData: notBreaching

  MonitorNotRunningAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "The monitor has not run for ten minutes. Runbook: MonitorNotRunning."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions:
        - { Name: FunctionName, Value: !Ref MonitorFunction }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching

  MostEndpointsFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "More endpoints have just begun to fail than are being reached. OK comes after an hour even if they still fail. Runbook: MostEndpointsFailing."
      AlarmActions: [!Ref Alarms]
      OKActions: [!Ref Alarms]
      Namespace: Hookpost
      MetricName: FailingLead
      Dimensions:
        - { Name: service, Value: !Ref AWS::StackName }
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 2.5
      TreatMissingData: notBreaching

  # Auto scaling of the table and its indexes, which exists only if SteadyRate is set. It never goes
  # below the capacity in the Capacity mapping.

  TableWrites:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}
      ScalableDimension: dynamodb:table:WriteCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, Writes]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  TableWritesScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref TableWrites
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBWriteCapacityUtilization }

  TableReads:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}
      ScalableDimension: dynamodb:table:ReadCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, Reads]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  TableReadsScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref TableReads
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBReadCapacityUtilization }

  DueWrites:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}/index/due
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, DueWrites]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  DueWritesScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref DueWrites
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBWriteCapacityUtilization }

  DueReads:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}/index/due
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, Spare]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  DueReadsScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref DueReads
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBReadCapacityUtilization }

  ListWrites:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}/index/list
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, ListWrites]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  ListWritesScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref ListWrites
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBWriteCapacityUtilization }

  ListReads:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: IsProvisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !Sub table/${Table}/index/list
      ScalableDimension: dynamodb:index:ReadCapacityUnits
      MinCapacity: !FindInMap [Capacity, !Ref SteadyRate, Spare]
      MaxCapacity: !FindInMap [Capacity, !Ref SteadyRate, Most]

  ListReadsScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsProvisioned
    Properties:
      PolicyName: utilization
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref ListReads
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 70
        PredefinedMetricSpecification: { PredefinedMetricType: DynamoDBReadCapacityUtilization }

Outputs:
  ApiUrl:
    Description: Use this as HOOKPOST_URL.
    Value: !If [HasDomain, !Sub "https://${DomainName}", !GetAtt HttpApi.ApiEndpoint]
  DashboardUrl:
    Description: Sign in with an admin key, or through single sign-on if that is set up.
    Value: !If [HasDomain, !Sub "https://${DomainName}/dashboard", !Sub "${HttpApi.ApiEndpoint}/dashboard"]
  AdminKeySecret:
    Description: The secret that holds the first admin key.
    Value: !Ref AdminKey
  AdminKeyCommand:
    Description: Prints the first admin key. Use that as HOOKPOST_API_KEY.
    Value: !Sub aws secretsmanager get-secret-value --region ${AWS::Region} --secret-id ${AdminKey} --query SecretString --output text
  IntakeQueueUrl:
    Description: Send events here to publish them with no key.
    Value: !Ref IntakeQueue
  IntakeQueueArn:
    Description: The same queue, for IAM policies, rules and subscriptions.
    Value: !GetAtt IntakeQueue.Arn
  IntakeRejectsUrl:
    Description: Messages of the intake queue that were not published.
    Value: !Ref IntakeRejects
  LogGroup:
    Description: Where all functions log.
    Value: !Ref Logs
  AlarmsTopicArn:
    Description: The SNS topic on which each alarm says that it has begun, and that it is over.
    Value: !Ref Alarms
  MetricNamespace:
    Description: The CloudWatch namespace of the traffic metrics, for alarms of your own.
    Value: !Sub Hookpost/${AWS::StackName}
  DomainTarget:
    Condition: HasDomain
    Description: Point a CNAME or an alias for DomainName at this.
    Value: !GetAtt Domain.RegionalDomainName
