openapi: 3.1.0
info: {title: PubChem in the starter catalogue, version: "1"}
paths:
  # A POST, because a name with a slash cannot go in the path.
  /compound/name/property/{properties}/JSON:
    post:
      operationId: compounds.search
      summary: Find a chemical compound by name or CAS number
      x-summary-zh: 按英文名称或 CAS 号查找化合物
      x-aliases:
        en: [drug lookup, molecular weight of a substance, formula of a chemical, name to SMILES, name to CID]
        zh: [查化学物质, 药物, 分子量, 分子式, 名称转 SMILES]
      tags: [chemistry]
      x-items: /PropertyTable/Properties
      x-failure: &busy {pointer: /Fault/Code, equals: PUGREST.ServerBusy, code: upstream_busy}
      parameters: [$ref: "#/components/parameters/properties"]
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              required: [name]
              properties:
                name: {type: string, minLength: 1, description: A whole English name or a CAS number., example: caffeine}
      responses: {"200": {$ref: "#/components/responses/compounds"}}
  /compound/cid/{cid}/property/{properties}/JSON:
    get:
      operationId: compounds.get
      summary: Get the formula, weight and SMILES of a compound by CID
      x-summary-zh: 按 CID 获取化合物的分子式、分子量和 SMILES
      x-aliases: {en: [chemical properties, molecule details, IUPAC name], zh: [化合物性质, 分子信息, 化学结构]}
      tags: [chemistry]
      x-items: /PropertyTable/Properties/0
      x-failure:
        - *busy
        # An unknown CID is answered with a row that holds nothing else.
        - {pointer: /PropertyTable/Properties/0/MolecularFormula, missing: true, code: not_found}
      parameters: [$ref: "#/components/parameters/cid", $ref: "#/components/parameters/properties"]
      responses: {"200": {$ref: "#/components/responses/compounds"}}
  /compound/inchikey/{inchikey}/property/{properties}/JSON:
    get:
      operationId: compounds.by_inchikey
      summary: Find the compounds that have an InChIKey
      x-summary-zh: 按 InChIKey 查找化合物
      x-aliases: {en: [InChIKey to name, identify a structure], zh: [InChIKey 转名称, 结构标识查询]}
      tags: [chemistry]
      x-items: /PropertyTable/Properties
      x-failure: *busy
      parameters:
        - {name: inchikey, in: path, required: true, schema: {type: string, pattern: "^[A-Z]{14}-[A-Z]{10}-[A-Z]$"}, example: RYYVLZVUVIJVGH-UHFFFAOYSA-N}
        - $ref: "#/components/parameters/properties"
      responses: {"200": {$ref: "#/components/responses/compounds"}}
  /compound/cid/{cid}/synonyms/JSON:
    get:
      operationId: compounds.synonyms
      summary: List the other names of a compound
      x-summary-zh: 列出化合物的别名
      x-aliases: {en: [synonyms, trade and brand names of a drug], zh: [同义词, 药物商品名]}
      tags: [chemistry]
      x-items: /InformationList/Information/0/Synonym
      x-failure: *busy
      parameters: [$ref: "#/components/parameters/cid"]
      responses: {"200": {description: Names.}}
  /compound/cid/{cid}/xrefs/PubMedID/JSON:
    get:
      operationId: compounds.papers
      summary: List the PubMed ids of papers about a compound
      x-summary-zh: 列出与化合物相关的 PubMed 文献编号
      x-aliases: {en: [literature on a chemical or drug], zh: [化合物相关论文, 药物文献]}
      tags: [chemistry]
      x-items: /InformationList/Information/0/PubMedID
      x-failure: *busy
      parameters: [$ref: "#/components/parameters/cid"]
      responses: {"200": {description: PubMed ids.}}
components:
  parameters:
    cid: {name: cid, in: path, required: true, description: The PubChem compound id., schema: {type: integer, minimum: 1}, example: 2519}
    properties: {name: properties, in: path, x-fixed: [Title, IUPACName, MolecularFormula, MolecularWeight, InChIKey, SMILES]}
  responses:
    compounds:
      description: Compounds.
      content:
        application/json:
          schema:
            properties:
              PropertyTable:
                properties:
                  Properties:
                    type: array
                    items:
                      properties:
                        CID: {type: integer}
                        Title: {type: string}
                        IUPACName: {type: string}
                        MolecularFormula: {type: string}
                        MolecularWeight: {type: string, description: In g/mol}
                        InChIKey: {type: string}
                        SMILES: {type: string}
