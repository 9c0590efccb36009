"""Made-up secrets, the ways in which people write them down, and text that only talks about them.

A secret is always put together at run time, so that no file of the project holds one.
"""

import base64
import string

ALNUM = string.ascii_letters + string.digits
HEX, URL64, BASE64 = "0123456789abcdef", ALNUM + "_-", ALNUM + "+/"
UPPER = string.ascii_uppercase + "234567"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


def draw(chance, length, alphabet=ALNUM):
    return "".join(chance.choices(alphabet, k=length))


def keys(chance):
    """One of each format, with its kind."""

    def a(length, alphabet=ALNUM):
        return draw(chance, length, alphabet)

    def jwt():
        return f"eyJ{a(30, URL64)}.eyJ{a(80, URL64)}.{a(43, URL64)}"

    block = "\n".join([BEGIN, *(a(64, BASE64) for _ in range(4)), END])
    formats = {
        "aws-key": [f"AKIA{a(16, UPPER)}", f"ABSK{a(126, BASE64)}=="],
        "google-key": [
            *(f"AIza{a(35, URL64)}", f"AQ.Ab8{a(47, URL64)}", f"ya29.a0{a(120, URL64)}"),
            *(f"ya29.c.{a(200, URL64)}", f"1//0g{a(98, URL64)}"),
        ],
        "github-token": [f"ghp_{a(36)}", f"github_pat_{a(22)}_{a(59)}", f"ghs_{a(7, string.digits)}_{jwt()}"],
        "gitlab-token": [f"glpat-{a(20, URL64)}", f"glrt-t1_{a(40, URL64)}.01.{a(9, HEX)}", f"gldt-{a(20)}"],
        "digitalocean-token": [f"doo_v1_{a(64, HEX)}"],
        "stripe-key": [f"sk_live_{a(24)}", f"rk_test_{a(99)}", f"rk_prod_{a(24)}"],
        "slack-token": [f"xoxb-{a(12, string.digits)}-{a(24)}"],
        "slack-webhook": [f"hooks.slack.com/triggers/T{a(9, UPPER)}/{a(13, string.digits)}/{a(32, HEX)}"],
        "model-key": [f"sk-ant-api03-{a(93, URL64)}AA", f"sk-proj-{a(48)}", "sk-" + "a" * 32, f"hf_{a(34)}"],
        "sendgrid-key": [f"SG.{a(22, URL64)}.{a(43, URL64)}"],
        "vault-token": [f"hvs.{a(24)}", f"hvb.{a(140, URL64)}"],
        "age-key": [f"AGE-SECRET-KEY-1{a(58, UPPER)}"],
        "1password-key": [f"ops_eyJ{a(250)}", "-".join(["A3", *(a(n, UPPER) for n in (6, 11, 5, 5, 5))])],
        "azure-secret": [f"{a(3)}8Q~{a(33, URL64 + '~.')}{a(1)}"],
        "databricks-token": [f"dapi{a(32, HEX)}-2"],
        "linear-key": [f"lin_api_{a(40)}"],
        "notion-token": [f"ntn_{a(11, string.digits)}{a(35)}", f"secret_{a(43)}"],
        "shopify-token": [f"shpat_{a(32, HEX)}"],
        "supabase-key": [f"sbp_{a(40, HEX)}", f"sb_secret_{a(31, URL64)}"],
        "sentry-token": [f"sntryu_{a(64, HEX)}", f"sntrys_eyJ{a(120, BASE64)}=_{a(43, BASE64)}"],
        "telegram-token": [f"{a(10, string.digits)}:AA{a(33, URL64)}"],
        "fly-token": [f"fo1_{a(43, URL64)}", f"fm2_{a(150, BASE64)}=="],
        "jwt": [jwt()],
        "private-key": [block, base64.b64encode(block.encode()).decode()],
    }
    return [(kind, key) for kind, made in formats.items() for key in made]


def forms(lines):
    """One on each line. `§` stands for the value, and `¶` for a line break."""
    return [line.replace("¶", "\n") for line in lines.strip().split("\n")]


def filled(form, value):
    return form.replace("§", value)


# Here any value that a machine issued is a secret.
KEY_FORMS = forms(r"""
API_KEY_PROD=§
export STRIPE_API_KEY_2="§"
MAILER_KEY=§¶DEBUG=1
API_KEY_FOR_BILLING=§
apiKeyStaging = '§';
x-api-key: §
APIkey=§
OPENAIAPIKEY=§
apikeyprod: §
FB_PAGE_TOKEN=§
API_KEY_STORAGE=§
API key: §
Api Key (production): §
API key for the staging server: §
AWS Secret Access Key [None]: §
aws configure set aws_secret_access_key §
Personal access token: § (expires in May)
**API key:** §
**API key**: `§`
- `API_KEY`: **§**
API\_KEY=§
API_KEY: str = "§"
api_key: Optional[str] = '§'
const API_KEY: &'static str = "§";
var apiKey string = "§"
apiKey := "§"
static const char api_key[] = "§";
#define API_KEY "§"
ENV API_KEY §
$env:API_KEY = '§'
'api_key' => '§',
api_key <- "§"
os.environ['API_TOKEN'] = '§'
os.environ.setdefault("API_KEY", "§")
define('AUTH_KEY', '§');
client.setApiKey("§");
const key = process.env.API_KEY || "§";
api_key = SecretStr("§")
API_KEY=${API_KEY:-§}
Client(api_key="§", timeout=3)
Client(api_key=§, timeout=3)
{"apiKey":"§","region":"eu"}
{"name": "API_KEY", "value": "§"}
{"value": "§", "name": "API_KEY"}
{¶  "Name": "/prod/API_KEY",¶  "Type": "SecureString",¶  "Value": "§"¶}
env:¶  - name: API_KEY¶    value: §¶  - name: REGION¶    value: eu
[[vars]]¶name = "API_KEY"¶value = "§"
variable "api_key" {¶  type = string¶  default = "§"¶}
ParameterKey=ApiKey,ParameterValue=§
aws ssm put-parameter --name API_KEY --value §
gh secret set API_KEY --body "§"
<add key="ApiKey" value="§" />
<apiKey>§</apiKey>
<string name="api_key" translatable="false">§</string>
<key>API_KEY</key>¶<string>§</string>
<name>api.key</name>¶<value>§</value>
<tr><td>API key</td><td>§</td></tr>
api_key:¶  §
api_key: >-¶  §
Your API key is:¶¶```¶§¶```
The access token is §.
| API_KEY | § |
|API key|§|
| `API_KEY` | production | `§` |
│ api_key │ § │
API_KEY     §
API_KEY,§
| service | API key | owner |¶|---|---|---|¶| mail | none | ops |¶| pay | § | ops |
+------+-------+¶| name | token |¶+------+-------+¶| ci   | § |¶+------+-------+
NAME    TOKEN    AGE¶ci      §    3d
Access key ID,Secret access key¶first,§
deploy --api-key § --force
deploy --token=§ --force
["--auth-token", "§"]
java -Dservice.api.key=§ -jar app.jar
//registry.example.org/:_authToken=§
GET /hook?token=§&page=2
GET /v1/maps?key=§&zoom=2
DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=§;EndpointSuffix=core
stripe_key = "§"
{"auths": {"registry.example.org": {"auth": "§"}}}
    client-key-data: §
curl -H 'Authorization: Bearer §' localhost
Authorization: Basic §
"Authorization": "Token §"
Cookie: theme=dark; sid=§; lang=en
Set-Cookie: session=§; Path=/; HttpOnly
curl -b "sid=§" localhost
api_key=&quot;§&quot;
密钥：§，请保存
İİİ TOKEN=§
token: "see the file, api_key=§ there"
""")
# Here a password that a person chose is one too.
PASSWORD_FORMS = forms(r"""
password: §
Password: § for the staging box
**Password:** §
The password is §, for now
export DB_PASSWORD=§
DB_PASS=§
PGPASSWORD=§ psql shop
ADMIN_PASSWORD_OLD=§
spring.datasource.password=§
dbPassword = "§";
{"password": "§", "user": "app"}
{user: 'app', pass: '§'}
client_secret: §
Password for 'https://dev@example.org': §
Server=db;Uid=sa;Pwd=§;
Pwd=§;Server=db
host=db user=app password=§ dbname=shop
<password>§</password>
| Password | § |
| user | password |¶|---|---|¶| admin | § |
user,password,role¶admin,§,owner
machine example.org login deploy password §
machine example.org¶  login deploy¶  password §
mysql --password=§ shop
mysql -u root -p§ shop
sshpass -p '§' ssh host
docker login -u deploy -p § registry.example.org
curl -u deploy:§ https://example.org
curl -s --user "deploy:§" https://example.org
requests.get(url, auth=("deploy", "§"))
CREATE USER app IDENTIFIED BY '§';
ALTER USER app WITH PASSWORD '§';
postgres://app:§@db.internal/shop
redis://:§@cache:6379
app:§@tcp(db:3306)/shop
Пароль: §
""")
CHOSEN_PASSWORDS = ["hunter22", "Summer2024!", "Tr0ub4dor&3", "p@ssw0rd", "k9(Xr2;Lq7", "S3cure#Pa$$"]

# What comes between the characters of a key, and is not seen.
UNSEEN = [
    *(
        "\x1b[0m",
        "\x1b[01;31m\x1b[K",
        "\x1b[38;2;255;0;0m",
        "\x1b[38:5:9m",
        "\x1b[?25l",
        "\x1b[2C",
        "\x1b[0 q",
    ),
    *("\x1b(B\x1b[m", "\x1b7", "\x1b=", "\x9b1m", "\x1b]0;a title\x07", "\x1b]8;;https://example.org\x1b\\"),
    *(
        "\x1bP+q544e\x1b\\",
        "_\x08",
        "\x00",
        "\x07",
        "\x0f",
        "\x7f",
        "\u200b",
        "\u200d",
        "\u2060",
        "\xad",
        "\ufeff",
    ),
    *("\u202e", "\ufe0f", "\U000e0041", "\U000e0100", "\u3164", "^[[0m", "\\033[1m", "\\x1b[1m", "\\e[1m"),
]

# These are neither masked nor refused.
ORDINARY = forms(r"""
Refresh token: localStorage is no longer used
Rotate the token: automatically every 24 hours
Where we keep the token: sessionStorage
Password: argon2id replaces bcrypt
Password: PBKDF2-HMAC-SHA256 with 600000 rounds
Password: 12-character minimum, no composition rules
Password: authentication moves to the gateway
Password: unchanged
Password: AES-256-GCM encrypted at rest
Password: @alice has it
Add the client secret (#1408), and fix password bug#1234
Secret: projects/123456789/secrets/db/versions/3
Authorization: Bearer YOUR_ACCESS_TOKEN_HERE
Second pass: remove dead code paths. Tests pass: 1234/1234
SECRET_BACKEND=postgres¶PASSWORD_MIN_LENGTH=12¶AUTH_TOKEN_COOKIE=session_cookie
password: never logged or sent in email
The password is hashed with argon2id, and the token is base64url.
The password is stored in 1Password under Infra.
Password reset links expire after 15 minutes (see PROJ-1042).
Secret: rotated quarterly by the platform team
API key: environment-specific, kept in the vault
API key: see docs/setup.md
API key rotation: 2026-03-14
Token: short-lived JWT, signed with RS256
Token lifetime: 3600 seconds; token count: 1234567890123
Ticket SK-1042-migrate-billing done
Design token: color-primary-500 replaces the hex value
Use the token: `color-primary-500` for buttons
Key decision: PostgreSQL16 replaces MySQL8
Rotate the token: it leaked in 9fceb02d0ae598e95dc970b74767f19372d61af8.
Fixed the token in 9fceb02d0ae598e95dc970b74767f19372d61af8
commit 9fceb02d0ae598e95dc970b74767f19372d61af8 of 123e4567-e89b-42d3-a456-426614174000
Bearer authentication-scheme, and the password is checked later
the task-scheduler-configuration uses sk-learn-compatible-estimators
Пароль: хранится в менеджере паролей
密码：使用argon2id哈希
token = get_access_token()
token = get_access_token(request)
token = self.session.refresh_token
password = form.cleaned_data['password']
password = base64.b64decode(encoded)
password = password2
connect(user=user, password=db_password, token=access_token)
password: hashedPassword,
password: string;
Password *string `json:"password,omitempty"`
def login(user: str, password: SecretStr, token: Optional[str] = None):
def sign(private_key: ed25519.Ed25519PrivateKey, keep_secret=is_web): ...
client = Client(api_key=settings.OPENAI_API_KEY, max_tokens=4096)
connect(PASSWORD=os.getenv("X"), TOKEN=make(1), API_KEY=API_KEY)¶SORT_KEY=created_at
API_KEY=your-api-key-here¶DB_PASSWORD=${DB_PASSWORD}¶TOKEN="$GITHUB_TOKEN"
api_key: ${{ secrets.API_KEY }}¶password: <your password>¶secret: ********
PASSWORD_FILE=/run/secrets/db¶PWD=/home/dev/shop¶TOKEN_URL=https://example.org/oauth2/token
password_hash: 5f4dcc3b5aa765d61d8327deb882cf99
{"password": "Enter your password", "key": "a1b2c3d4e5f6", "input_tokens": 123456}
{"next_page_token": "Zm9vYmFy", "cache_key": "d41d8cd98f00b204e9800998ecf8427e"}
{"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "shop-2024", "key": "api"}}}
if token == expected_value or secret === otherValue:
url = "https://host/?token=" + quote(value) + "&x=1"
print("Password: ", entered, "ok"); fields = ["password", "username"]
postgres://user:password@localhost and http://localhost:8080?mail=a@b.example
http://localhost:8080/people/a@b.example and https://registry.example.org:443/@scope/name
ssh git@github.com:acme/shop.git; fetch(url, {credentials: 'same-origin'})
grep dev /etc/passwd backup2.log
export GH_TOKEN="github_pat_xxxx"
{"tokens":3,"id":"msg_01Zq8vN3xLp0Rt7YwB5mKd"} ["toolu_01EdXqZu5tExNpwdGGQ","toolu_012XyB5ZX6yVoNb8"]
token=1,request=Zq8vN3xLp0Rt7YwB5mKd
--- PASS: TestUtf8Decoding2Ways (0.00s)
| Setting | Meaning |¶|---|---|¶| password | Required. At least 12 characters |¶| API_KEY | optional |
| Column | password | token |¶|---|---|---|¶| type | varchar(255) | string |
docker run -u 1000:1000 -p 5432:5432 postgres; mysql -u root -p shop; curl -u "$USER:$PASS" localhost
Cookie: theme=dark; lang=en-GB
""")

# Repeated, each tempts a pattern to read the same characters again.
NEAR_MISSES = [
    *("eyJ", "-eyJ", "token=", 'token="a', "token=\\", "token=a ", "token:-", "pass", "key_", "password is "),
    *(
        "://a:",
        "a:@tcp(",
        "bearer ",
        BEGIN,
        "-----BEGIN ",
        "sk-",
        "ghs_",
        "SG.a",
        "Q~",
        "dp.pt.",
        "\\",
        "\\u00",
    ),
    *(
        "\x1b]",
        "\x1b[1;",
        "\x9d",
        "\u200b",
        "a\x08",
        "| token | key |\n",
        "token,key\n",
        "tokens:\n- ",
        "tokens=[",
    ),
    *(
        "curl -u ",
        "mysql -p",
        "echo a|",
        "cookie: a=b; ",
        "cookie=",
        '"name":"token",',
        "<token>",
        "pwd='",
        "pw=;",
    ),
]
