"""Comments in many languages, by the Windows code page that old source files have them in."""

COMMENTS = {
    "cp1252": [
        "Vérifie que la clé est présente avant d'écrire le résultat dans le répertoire créé à côté.",
        "Prüft, ob die Größe gültig ist, und gibt für ungültige Einträge einen Fehler zurück.",
        "Comprueba el tamaño del índice y añade la información según la configuración. ¿Está vacío?",
        "Verifica se a configuração é válida e não altera as informações do usuário já existentes.",
        "Controlla se la quantità è già disponibile, perché non può essere più alta del limite.",
        "Kontrollerar att värdet är giltigt och försöker läsa filen på nytt när den är låst.",
        "Læser filen og tjekker størrelsen, før værdien gemmes på disken.",
        "Copyright © 2004 José Muñoz – “all rights reserved”, 5 € a copy.",
    ],
    "cp1251": ["Проверяет размер файла и возвращает ошибку, если значение не найдено в таблице настроек."],
    "cp932": ["ファイルのサイズを確認し、設定が見つからない場合はエラーを返します。"],
    "gbk": ["检查文件的大小，如果在配置表中找不到这个值，就返回一个错误。"],
}


def source(comment: str, functions: int = 1) -> str:
    body = "def read_limit(path, default=10):\n    size = os.path.getsize(path)\n    return min(size, default)\n\n"
    return "import os\n\n" + f"# {comment}\n{body}" * functions
